import click

from memory_api_cli.targets import Target, operator_command

_WHAT_FOLLOWS = {
    "database": "Functions use the new passwords for their next connections.",
    "owner-tokens": "Tokens signed with the previous secret last until they expire.",
    "service-credential": "It works within a minute, and the previous one for another hour.",
}


@click.command()
@click.argument("secret", type=click.Choice(list(_WHAT_FOLLOWS), case_sensitive=False))
@operator_command
def rotate(target: Target, secret: str) -> None:
    """Replace a deployed stack's secret, with no redeploy and no refused request.

    After a leak, rotate twice: that ends the leaked value within a minute.

    \b
    Example:
      memory-api rotate owner-tokens --stack memory-api-prod
    """
    for arn in target.run("rotate", secret=secret)["rotated"]:
        click.echo(f"Rotated {arn}")
    click.echo(_WHAT_FOLLOWS[secret])
