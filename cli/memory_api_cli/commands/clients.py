from uuid import UUID

import click

from memory_api_cli.parameters import print_json
from memory_api_cli.targets import Target, operator_command

client_argument = click.argument("client_id", type=click.UUID)


@click.group()
def clients() -> None:
    """Manage the OAuth clients that have registered for MCP.

    \b
    Examples:
      memory-api clients list
      memory-api clients verify 3f0c5a52-6f4e-4c36-9d0b-0d1f6a1c7e55
    """


@clients.command("list")
@operator_command
def list_clients(target: Target) -> None:
    """Print up to 500 clients as JSON, the verified and most used first."""
    print_json(target.run("list_clients")["clients"])


@clients.command()
@client_argument
@click.option("--undo", is_flag=True, help="Make the client unverified again.")
@operator_command
def verify(target: Target, client_id: UUID, undo: bool) -> None:
    """Vouch for a client. Check its redirect URIs first: its name is its own choice.

    The consent page then says that it is verified, it is never purged, and it gets memory:read
    and memory:write when it names no scope.
    """
    target.run("verify_client", client_id=str(client_id), verified=not undo)


@clients.command()
@client_argument
@operator_command
def remove(target: Target, client_id: UUID) -> None:
    """Remove a client, and end all its grants at once."""
    target.run("remove_client", client_id=str(client_id))
