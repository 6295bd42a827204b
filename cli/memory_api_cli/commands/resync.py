import click

from memory_api_cli.parameters import address
from memory_api_cli.targets import Target, operator_command


@click.command()
@click.option("--owner", type=address, help="Only this owner's clients.")
@operator_command
def resync(target: Target, owner: str | None) -> None:
    """Make clients start over, as when a fault of their own has spoilt their copies.

    A failover or a restore does not need this: clients that saw what was lost are told anyway.

    \b
    Examples:
      memory-api resync --stack memory-api-prod
      memory-api resync --stack memory-api-prod --owner 0x5f3c…
    """
    fault = target.run("resync", owner=owner)["fault"]
    whose = f" of {owner}" if owner else ""
    click.echo(f"Every cursor{whose} is now out of date. Clients will walk again from the start.")
    if fault:
        raise click.ClickException(fault)
