import sys
import webbrowser
from urllib.parse import urlencode

import click
import msgspec

from memory_api_cli.sources import EPILOG, Source, client_command
from memory_api_common.blocking import finish


class _Link(msgspec.Struct):
    url: str


@click.command(epilog=EPILOG)
@click.option("--no-browser", is_flag=True, help="Only print the link.")
@client_command
def console(source: Source, no_browser: bool) -> None:
    """Open the console in a browser, signed in with your credential.

    The link works once, within two minutes. A delegate key only signs the request for it, and
    stays on this machine.

    \b
    Examples:
      memory-api console
      memory-api console --url https://memory.example.com --no-browser
    """
    connection = source.client(demo_api_key=True).connection
    link = finish(connection.call(_Link, "POST", "/console/links"))
    if not link.url.startswith(("https://", "http://")) or not link.url.isprintable():
        raise click.ClickException("The server's reply is not a link.")
    if source.owner:
        link.url += f"&{urlencode({'team': source.owner})}"
    click.echo(link.url)
    if sys.stdout.isatty() and not no_browser:
        webbrowser.open(link.url)
