import json
import re
import shlex
import sys

import click
import httpx

from memory_api_cli.sources import EPILOG, Source, client_command
from memory_api_client import Client, Credential, DelegateKey, OwnerToken, ServiceCredential
from memory_api_common.blocking import finish

_OWNERS_ROUTE = re.compile(
    r"/?((?:memories(?:/[^?]+)?|namespaces|agents|browse|summary|_token_probe)(?:\?.*)?)", re.S
)
_OWNER_PLACEHOLDER = re.compile(r"^/v1/owners/(?:\{owner\}|:owner)(?=/)")
_SIGNED_ROUTES = ("/v1/owners/", "/api/whoami")


@click.command(epilog=EPILOG)
@click.argument("path")
@click.option("--explain", is_flag=True, help="Also show the canonical string and a curl command.")
@click.option("--json", "as_json", is_flag=True, help="Print the status and headers too, as JSON.")
@client_command
def get(source: Source, path: str, explain: bool, as_json: bool) -> None:
    """Make one signed GET request, and print the reply.

    In PATH, {owner} stands for your address. `memories`, `namespaces`, `agents`, `browse` and
    `summary` are short for your routes of those names. A failure is not retried.

    \b
    Examples:
      memory-api get namespaces
      memory-api get 'memories?limit=3' --explain
      memory-api get '/v1/owners/{owner}/agents' --json
    """
    # No fragment is ever sent, so a # can only be meant as text.
    path = path.strip().replace("#", "%23")
    if re.match(r"(?i)https?://", path):
        raise click.UsageError("PATH is only the part after the host. Give the host with --url.")
    if short := _OWNERS_ROUTE.fullmatch(path):
        path = f"/v1/owners/{{owner}}/{short[1]}"
    path = "/" + path.removeprefix("/")

    client = source.client(demo_api_key=not path.startswith(_SIGNED_ROUTES), patience=0)
    path = _OWNER_PLACEHOLDER.sub(lambda _: f"/v1/owners/{client.owner}", path)
    request = client.connection.build("GET", path)
    explanation = _explain(client, request) if explain else {}
    if explain and not as_json:
        click.echo(_described(explanation, client.connection.credential), err=True)

    response = finish(client.connection.attempt(request))
    body = _body(response)
    if as_json:
        reply = {"status": response.status_code, "headers": dict(response.headers), "body": body}
        click.echo(json.dumps(reply | explanation))
    elif sys.stdout.isatty() and not isinstance(body, str):
        click.echo(json.dumps(body, indent=2, ensure_ascii=False))
    elif response.content:
        click.echo(response.content)
    client.connection.checked(response)


def _body(response: httpx.Response) -> object:
    try:
        return response.json()
    except ValueError:
        return response.text


def _explain(client: Client, request: httpx.Request) -> dict[str, str | None]:
    credential = client.connection.credential
    if isinstance(credential, DelegateKey):
        # A second signature for the curl command, since our own request uses up its nonce.
        canonical, headers = credential.sign("GET", request.url.raw_path.decode())
        quoted = [shlex.quote(f"{name}: {value}") for name, value in headers.items()]
    else:
        # The variable's name stands for the secret, so that the output is safe to share.
        kind = OwnerToken if isinstance(credential, ServiceCredential) else credential
        canonical, quoted = None, [f'"Authorization: Bearer ${kind.variable}"']
    lines = [f"curl --globoff {shlex.quote(str(request.url))}", *(f"-H {each}" for each in quoted)]
    return {"canonical_string": canonical, "curl": " \\\n  ".join(lines)}


def _described(explanation: dict[str, str | None], credential: Credential) -> str:
    if isinstance(credential, DelegateKey):
        return (
            "The canonical string, {timestamp}.{method}.{path_and_query}.{body_sha256}.{nonce}"
            f".{{account_id}}:\n\n{explanation['canonical_string']}\n\n"
            "Signed, as a curl command that works once within five minutes:\n\n"
            f"{explanation['curl']}\n"
        )
    return f"Nothing is signed with this credential. With curl:\n\n{explanation['curl']}\n"
