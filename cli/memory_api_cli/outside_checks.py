"""Tests a deployment as its callers see it. None of them needs a credential."""

import json
import re
import secrets
import time
import uuid
from collections.abc import Callable
from functools import partial

import httpx
import tenacity

from memory_api.admin.check import Finding, Problem, Skipped, finding
from memory_api.admin.step import OperatorError
from memory_api.auth import api_keys
from memory_api_cli.deployed import DeployedStack
from memory_api_cli.targets import SearchLog
from memory_api_client.credentials import DelegateKey
from memory_api_common.addresses import random_address

LOG_SECONDS = 60
# Below this, a few slow requests throttle all the others.
LEAST_CONCURRENCY = 50
# The defaults of 0.2.0. CloudFormation keeps them through an upgrade, even in a prod stack.
DEV_VALUES = {"RequestsPerSecond": "100", "DatabaseClass": "db.t4g.micro", "BackupDays": "1"}
# What a proxy might rewrite, and so break a signature: order, repeats, escapes and a bare key.
ODD_QUERY = "z=a%3Ab%2fc&a=1+2%2B3&a=%20%25&empty=&bare&u=%C3%A9"

_ROUTING = "Send this URL to the API's $default stage, with no mapping key and no rewriting."


def check_api(url: str, search_log: SearchLog | None) -> list[Finding]:
    with httpx.Client(base_url=url, timeout=30) as client:
        tests: dict[str, Callable[[httpx.Client], str]] = {
            "health": _health,
            "unknown path": _unknown_path,
            "unsigned request": _unsigned,
            "signed query": partial(_signed_query, search_log),
            "agents' route": partial(_if_for_agents, _agents_route),
            "MCP sign-in": partial(_if_for_agents, _mcp_challenge),
            "console": partial(_if_for_agents, _console),
        }
        return [finding(name, partial(_reaching, client, test)) for name, test in tests.items()]


def check_account(stack: DeployedStack) -> list[Finding]:
    return [
        finding("last deploy", partial(_last_deploy, stack)),
        finding("concurrency", partial(_concurrency, stack)),
        finding("throttle", partial(_throttle, stack)),
    ]


def _reaching(client: httpx.Client, test: Callable[[httpx.Client], str]) -> str:
    try:
        return test(client)
    except httpx.HTTPError as error:
        raise Problem(f"no reply from {client.base_url}: {error}", _ROUTING) from None


def _if_for_agents(test: Callable[[httpx.Client], str], client: httpx.Client) -> str:
    try:
        return test(client)
    except Problem:
        described = client.get("/openapi.json")
        if described.is_success and '"/mcp"' not in described.text:
            raise Skipped("AGENT_API is false") from None
        raise


def _agents_route(client: httpx.Client) -> str:
    """Refusing a made-up key takes a look-up, which tests the function's database login."""
    response = client.get("/v1/recall?query=check", headers={"x-api-key": api_keys.new_key()})
    _expect(response, 401)
    return "a made-up key is looked up, and refused"


def _health(client: httpx.Client) -> str:
    response = client.get("/health")
    if response.status_code != 200:
        raise Problem(
            f"/health gave {response.status_code}: {response.text[:120]}",
            "Fix the database, relayer or cache below. If they pass, read the API's log.",
        )
    return "the functions reach PostgreSQL and Redis"


def _unknown_path(client: httpx.Client) -> str:
    response = client.get("/no/such/path")
    if response.status_code != 404 or "x-request-id" not in response.headers:
        raise Problem(f"it gave {response.status_code}, and not this API's 404", _ROUTING)
    return "this API's own 404, with a request id"


def _unsigned(client: httpx.Client) -> str:
    response = client.get(f"/v1/owners/{random_address()}/memories")
    if response.status_code != 401 or response.content or "www-authenticate" in response.headers:
        raise Problem(f"it gave {response.status_code}, and not a bare 401", _ROUTING)
    return "a bare 401"


def _signed_query(search_log: SearchLog | None, client: httpx.Client) -> str:
    """Signs with a made-up key. The log shows if the signature passed before the key failed."""
    target = f"/v1/owners/{random_address()}/memories?{ODD_QUERY}"
    request_id, sent = str(uuid.uuid4()), time.time()
    _, headers = DelegateKey(secrets.token_hex(32), random_address()).sign("GET", target)
    response = client.get(target, headers=headers | {"x-request-id": request_id})
    if response.headers.get("x-request-id") != request_id:
        raise Problem(f"it gave {response.status_code}, without its request id", _ROUTING)
    if response.headers.get("x-auth-error") == "ERR_TIMESTAMP_OUT_OF_BOUNDS":
        raise Problem("the timestamp was refused", "Set this machine's clock.")

    if search_log is None:
        raise Skipped(f"in the server's log, {request_id} should not say signature_mismatch")
    reason = _logged_reason(search_log, request_id, sent - 300)
    if reason == "signature_mismatch":
        raise Problem("the path or query was changed on its way to the function", _ROUTING)
    if reason not in ("key_not_in_an_active_account", "no_chain_configured"):
        raise Problem(f"it was refused with {reason}", "Fix the cache or chain below.")
    return "odd escapes arrive as sent, and the request is in the log"


def _logged_reason(search_log: SearchLog, request_id: str, since: float) -> str | None:
    try:
        lines = tenacity.Retrying(
            retry=tenacity.retry_if_result(lambda lines: not lines),
            stop=tenacity.stop_after_delay(LOG_SECONDS),
            wait=tenacity.wait_fixed(2),
        )(search_log, request_id, since)
    except tenacity.RetryError:
        raise Problem(
            f"request {request_id} was not in the log after {LOG_SECONDS} s",
            "Check that the URL leads to this stack, and that its log group exists.",
        ) from None
    except OperatorError:
        raise Skipped("its outcome is in the log, which needs logs:FilterLogEvents") from None
    reason: str | None = json.loads(lines[0]).get("reason")
    return reason


def _mcp_challenge(client: httpx.Client) -> str:
    """An assistant starts with this request, and learns from the header where to sign in."""
    response = client.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
    _expect(response, 401)
    # API Gateway may rename the header. MCP then has assistants try the well-known address.
    name = next((name for name in response.headers if name.endswith("www-authenticate")), "")
    named = re.search(r'resource_metadata="(.+?)"', response.headers.get(name, ""))
    if named is None:
        raise Problem(
            "its 401 has no WWW-Authenticate",
            "Have whatever is in front of the API pass that header on.",
        )
    metadata = client.get("/.well-known/oauth-protected-resource/mcp")
    _expect(metadata, 200)
    if httpx.URL(named[1]) != metadata.url:
        raise Problem(
            f"it sends assistants to {named[1]}",
            "Give --url the address that assistants use, and set PublicUrl or PUBLIC_URL to it.",
        )
    if name != "www-authenticate":
        return f"the header arrives as {name}, so assistants use the well-known OAuth metadata"
    return "a 401 whose header leads to the OAuth metadata"


def _console(client: httpx.Client) -> str:
    response = client.get("/console/sign-in")
    _expect(response, 200)
    if not response.headers.get("content-type", "").startswith("text/html"):
        raise Problem("its sign-in page is not HTML", _ROUTING)
    if "content-security-policy" not in response.headers:
        raise Problem(
            "its sign-in page has no Content-Security-Policy",
            "Have whatever is in front of the API pass that header on.",
        )
    return "its sign-in page loads, with its content security policy"


def _expect(response: httpx.Response, status: int) -> None:
    if response.status_code != status:
        fix = "Read the API's log." if response.is_server_error else _ROUTING
        raise Problem(f"{response.url.path} gave {response.status_code}, and not {status}", fix)


def _last_deploy(stack: DeployedStack) -> str:
    if stack.status not in ("CREATE_COMPLETE", "UPDATE_COMPLETE"):
        raise Problem(
            stack.status,
            "Wait for it, or read the stack's events. Migration's event gives its reason.",
        )
    return "complete, and its migration answered"


def _concurrency(stack: DeployedStack) -> str:
    try:
        limit = stack.concurrency_limit()
    except OperatorError:
        raise Skipped("it needs lambda:GetAccountSettings") from None
    if limit < LEAST_CONCURRENCY:
        raise Problem(
            f"the account can run only {limit} functions at once",
            "In Service Quotas, ask for more of Lambda's Concurrent executions.",
        )
    return f"the account can run {limit} functions at once"


def _throttle(stack: DeployedStack) -> str:
    held = [name for name, value in DEV_VALUES.items() if stack.parameters.get(name) == value]
    if stack.is_prod and "RequestsPerSecond" in held:
        raise Problem(
            f"this prod stack has dev's {DEV_VALUES['RequestsPerSecond']} requests a second",
            f"Deploy with --parameter-overrides {' '.join(f'{name}=auto' for name in held)},"
            " or with values of your own.",
        )
    return f"RequestsPerSecond is {stack.parameters.get('RequestsPerSecond')}"
