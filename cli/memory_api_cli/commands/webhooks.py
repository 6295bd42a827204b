import click

from memory_api_cli.parameters import address, json_option, print_json
from memory_api_cli.targets import Target, operator_command


@click.group()
def webhooks() -> None:
    """Manage any owner's webhooks. An owner with an API key can use /v1/webhooks instead.

    \b
    Examples:
      memory-api webhooks add 0x5f... https://example.com/hooks/memory
      memory-api webhooks list
    """


@webhooks.command()
@click.argument("owner", type=address)
@click.argument("url")
@operator_command
def add(target: Target, owner: str, url: str) -> None:
    """Have URL told whenever OWNER's feed changes, and print the secret that verifies it."""
    made = target.run("add_webhook", owner=owner, url=url)
    click.echo(f"Made {made['id']}. Its secret is not shown again.", err=True)
    click.echo(made["secret"])


@webhooks.command("list")
@click.option("--owner", type=address, help="Only this owner's.")
@json_option
@operator_command
def list_webhooks(target: Target, owner: str | None, as_json: bool) -> None:
    """List webhooks, each with its last delivery and error."""
    found = target.run("list_webhooks", owner=owner)["webhooks"]
    if as_json:
        print_json(found)
        return
    for each in found:
        click.echo(f"{each['id']}  {each['status']}  {each['url']}\n  Owner: {each['owner']}")
        click.echo(f"  Last delivery: {each['last_delivery_at'] or 'none'}")
        if each["last_error"]:
            click.echo(f"  Last error: {each['last_error']} {each['last_error_at'] or ''}".rstrip())


@webhooks.command()
@click.argument("webhook_id", metavar="ID")
@operator_command
def remove(target: Target, webhook_id: str) -> None:
    """Delete a webhook."""
    target.run("remove_webhook", webhook_id=webhook_id)
