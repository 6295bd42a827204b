from pathlib import Path

import click

from memory_api_cli.parameters import print_json
from memory_api_cli.server.application import routes
from memory_api_cli.server.events import http_event
from memory_api_cli.state import running_stack, state_dir_option
from memory_api_client.credentials import DelegateKey

_SIGNED = ("namespaces", "memories", "agents", "access")


@click.command()
@click.argument("path", default="/v1/owners/{owner}/memories")
@click.option("--method", "-X", help="Default: POST with a body, and GET without.")
@click.option("--data", "-d", default="", help="A JSON body.")
@state_dir_option
def event(path: str, method: str | None, data: str, state_dir: Path) -> None:
    """Print a gateway event from the local stack's demo account, for `sam local invoke`.

    {owner} in PATH stands for the demo owner. A read route's event is signed, and is good once,
    within five minutes. An agent route's has the demo API key.

    \b
    Examples:
      memory-api event '/v1/owners/{owner}/namespaces?limit=5'
      memory-api event /v1/remember -d '{"content": "Deploys are on Tuesdays", "path": "ops"}'
    """
    demo = running_stack(state_dir)["demo"]
    target = "/" + path.strip().lstrip("/").replace("{owner}", demo["owner"])
    method = (method or ("POST" if data else "GET")).strip().upper()
    body = data.encode()
    headers = {"host": "localhost", "accept": "application/json"}
    if body:
        headers["content-type"] = "application/json"
    if routes()[http_event(method, target)["routeKey"]] in _SIGNED:
        key = DelegateKey(demo["delegate_key"], demo["account_id"])
        headers |= key.sign(method, target, body)[1]
    else:
        headers["authorization"] = f"Bearer {demo['api_key']}"
    print_json(http_event(method, target, headers.items(), body))
