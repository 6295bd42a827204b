import click

from memory_api_cli.targets import Target, operator_command


@click.command()
@operator_command
def resync(target: Target) -> None:
    """Make every client start over. Run it after restoring the database.

    \b
    Example:
      memory-api resync --stack memory-api-prod
    """
    fault = target.run("resync")["fault"]
    click.echo("Every cursor is now out of date. Clients will walk again from the start.")
    if fault:
        raise click.ClickException(fault)
