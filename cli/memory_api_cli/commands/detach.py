import click

from memory_api_cli.targets import Target, operator_command


@click.command()
@operator_command
def detach(target: Target) -> None:
    """Remove our triggers from the relayer's tables.

    The feed stays as it is now. A later `attach` publishes whatever changed in between, and
    clients' cursors stay valid.

    \b
    Example:
      memory-api detach --stack memory-api-prod
    """
    tables = target.run("detach")["tables"]
    click.echo(f"Detached from {', '.join(tables)}." if tables else "No table was attached.")
