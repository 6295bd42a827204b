import click

from memory_api_cli.parameters import address
from memory_api_cli.targets import Target, operator_command


@click.command()
@click.option("--all", "everything", is_flag=True, help="Check every owner now, due or not.")
@click.option("--owner", type=address, help="Check this owner's expiries now, and no other's.")
@operator_command
def sweep(target: Target, everything: bool, owner: str | None) -> None:
    """Run maintenance now: publish changes, look up expiries on chain, and purge old tombstones.

    With --database-url, the chain's settings come from the environment. Exits with 1 if
    something failed, or if an attached relayer's expiries could not be looked up. What failed is
    tried again by a later run.

    \b
    Examples:
      memory-api sweep
      memory-api sweep --owner 0xa2d1...6133
      memory-api chain advance-epoch --by 3 && memory-api sweep --all
    """
    if everything and owner:
        raise click.UsageError("Give only one of --all and --owner.")
    metrics = target.run("sweep", **({"owner": owner} if owner else {"everything": everything}))
    fault, skipped = metrics.pop("fault"), metrics.pop("skipped", None)
    for name, value in metrics.items():
        click.echo(f"{name:<24}{round(value):>12,}{' s' if name.endswith(('Age', 'Lag')) else ''}")
    if fault:
        raise click.ClickException(fault)
    if metrics["SweepFailures"]:
        raise click.ClickException("Some work failed, and was put off. The log lines say why.")
    if skipped:
        raise click.ClickException(f"Expiry dates were not looked up, because {skipped}")
