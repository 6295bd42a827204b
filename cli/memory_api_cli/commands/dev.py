import shlex
import signal
import sys
import time
from pathlib import Path

import click

from memory_api.auth import owner_tokens
from memory_api.config.settings import settings
from memory_api.console import sessions
from memory_api_cli.local.servers import ServerError
from memory_api_cli.local.stack import local_stack
from memory_api_cli.state import DESCRIPTION, FUNCTIONS_LOG, Description, state_dir_option
from memory_api_cli.targets import shown_plainly


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    help="The API's port; 0 picks a free one.",
)
@state_dir_option
@click.option("--empty", is_flag=True, help="Add no demo memories.")
@click.option(
    "--chain-url", metavar="URL", help="Read this Sui GraphQL service, not a local chain."
)
@click.option(
    "--database-url",
    metavar="URL",
    help="Use this PostgreSQL database: migrate it, and attach to its vector_entries.",
)
def dev(
    port: int, state_dir: Path, empty: bool, chain_url: str | None, database_url: str | None
) -> None:
    """Run the whole service on this machine, until Ctrl-C.

    \b
    Examples:
      memory-api dev
      READ_API_RATE_LIMIT_PER_MINUTE=100000 memory-api dev --port 0 --empty
    """
    for stop_signal in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop_signal, lambda *_: sys.exit(0))
    starting = local_stack(
        state_dir, port, empty=empty, chain_url=chain_url, database_url=database_url
    )
    with shown_plainly(ServerError, OSError), starting as stack:
        click.echo(_welcome(stack, state_dir))
        # A signal may reach another thread, and is then handled only when this one wakes.
        while True:
            time.sleep(0.2)


def _welcome(stack: Description, state_dir: Path) -> str:
    owner = stack["demo"]["owner"]
    secret = stack["env"]["OWNER_TOKEN_SECRET"].encode()
    token, _ = owner_tokens.mint(owner, secret, owner_tokens.LONGEST_LIFE_SECONDS)
    url = f"{stack['url']}/v1/owners/{owner}/memories?limit=3"
    for_agents = ""
    if settings().agent_api:
        credential = sessions.Credential(stack["demo"]["api_key"])
        link = sessions.new_link(stack["url"], credential, owner_tokens.LONGEST_LIFE_SECONDS)
        for_agents = (
            "The console, signed in as the demo account (`memory-api console` makes another link):"
            f"\n\n  {link}\n\nThe MCP address, for an assistant:\n\n  {stack['url']}/mcp\n\n"
        )
    return (
        f"Memory API is ready at {stack['url']}\n\n{for_agents}"
        f"The API's reference, where you can try each route:\n\n  {stack['url']}/docs\n\n"
        "Read the demo account's memories (the token lasts a day):\n\n"
        f"  {shlex.join(['curl', '-H', f'Authorization: Bearer {token}', url])}\n\n"
        f"Credentials and settings: {state_dir / DESCRIPTION}\n"
        f"Request log, with the cause of each refusal: {state_dir / FUNCTIONS_LOG}\n"
        "Ctrl-C stops everything."
    )
