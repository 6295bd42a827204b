import click

from memory_api_cli.targets import Target, operator_command


@click.command()
@click.option(
    "--for-good",
    is_flag=True,
    help="Also take the relayer's memories out of this API. Its clients see them as deleted.",
)
@click.option("--yes", is_flag=True, help="Do not ask before --for-good.")
@operator_command
def detach(target: Target, for_good: bool, yes: bool) -> None:
    """Remove our triggers from the relayer's tables.

    The relayer's owners then get a 503 and the alarm fires, until you run `attach` or
    `detach --for-good`. Clients' cursors stay valid. A table that was never attached is ignored
    from now on, with no alarm.

    \b
    Examples:
      memory-api detach --stack memory-api-prod
      memory-api detach --stack memory-api-prod --for-good
    """
    if for_good and not yes:
        click.echo(
            "Every client that syncs here will delete its copy of the relayer's memories.", err=True
        )
        click.confirm("Go on? (--yes skips this question)", abort=True, err=True)
    result = target.run("detach", for_good=for_good)
    tables = result["tables"]
    click.echo(f"Detached from {', '.join(tables)}." if tables else "No table was attached.")
    if result["was_filled"] and for_good:
        click.echo("The relayer's memories are no longer served here.")
    elif result["was_filled"]:
        click.echo(
            "Warning: the relayer's owners and /health get a 503 until you run `memory-api attach`."
            " If you will not attach again, run `memory-api detach --for-good`.",
            err=True,
        )
