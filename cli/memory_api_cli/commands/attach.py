import click

from memory_api_cli.targets import Target, operator_command


@click.command()
@click.option(
    "--schema",
    help="The schema of the relayer's tables. Default: the attached one, or the search path.",
)
@operator_command
def attach(target: Target, schema: str | None) -> None:
    """Feed the API from a running relayer's tables.

    Checks the tables, installs triggers, and copies the rows that are already there. The relayer
    keeps writing. Until the copy ends, its owners' pages answer 503; if it is interrupted, run it
    again. It also mends a feed that has lost its table or its triggers.

    \b
    Example:
      memory-api attach --stack memory-api-prod
    """
    result = target.run("attach", schema=schema and schema.strip())
    for warning in result["warnings"]:
        click.echo(f"Warning: {warning}", err=True)
    click.echo(f"Attached. Memories: {result['memories']:,}. Owners: {result['owners']:,}.")
