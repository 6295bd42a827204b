import click

from memory_api_cli.parameters import json_option, print_json
from memory_api_cli.sources import API_KEY_EPILOG, Source, client_command
from memory_api_client.refusals import printable


@click.group(epilog=API_KEY_EPILOG)
def connections() -> None:
    """List and disconnect the assistants that you approved."""


@connections.command("list")
@json_option
@client_command
def list_connections(source: Source, as_json: bool) -> None:
    """List them, newest first."""
    found = source.client(demo_api_key=True).account.connections()
    if not found:
        click.echo("No assistant is connected.", err=True)
    if as_json:
        print_json(found)
        return
    for each in found:
        click.echo(f"{each.id}  {printable(each.client_name or each.client_id)}")
        click.echo(f"  {' '.join(each.scopes)}; last used {each.last_used_at or 'never'}")


@connections.command()
@click.argument("connection_id")
@client_command
def disconnect(source: Source, connection_id: str) -> None:
    """Disconnect one, by the id that `list` shows. Your key goes on working."""
    source.client(demo_api_key=True).account.disconnect(connection_id)
    click.echo(f"Disconnected {connection_id.strip()}")
