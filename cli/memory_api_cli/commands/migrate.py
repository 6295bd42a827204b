import click

from memory_api_cli.targets import Target, operator_command


@click.command()
@operator_command
def migrate(target: Target) -> None:
    """Bring the database's memory_api schema up to date.

    \b
    Example:
      memory-api migrate --database-url postgresql://admin@db.internal/relayer
    """
    applied = target.run("migrate")["applied"]
    click.echo(f"Applied: {', '.join(applied)}" if applied else "The schema is up to date.")
