import json

import click

from memory_api_cli.targets import Target, operator_command


@click.command()
@click.option("--repair", is_flag=True, help="Publish the corrections.")
@operator_command
def verify(target: Target, repair: bool) -> None:
    """Compare the feed and the namespace totals with their sources.

    Exits with 1 if a difference remains. It is safe while the relayer writes.

    \b
    Examples:
      memory-api verify --stack memory-api-prod
      memory-api verify --stack memory-api-prod --repair
    """
    result = target.run("verify", repair=repair)
    for example in result["examples"]:
        click.echo(f"Differs: {json.dumps(example)}")
    found = f"{result['memories']:,} memories and {result['namespaces']:,} namespace totals"
    if result.get("agents"):
        found += f", and {result['agents']:,} agents' totals"
    if not result["examples"]:
        click.echo("The feed and its totals match their sources.")
    elif repair:
        click.echo(f"Repaired {found}.")

    if result["detached"]:
        click.echo("Warning: the relayer's tables are detached, and were not compared.", err=True)
    if result["examples"] and not repair:
        raise click.ClickException(f"{found} differ. `--repair` publishes the corrections.")
