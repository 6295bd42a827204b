"""HTTP requests as the payload 2.0 events that API Gateway would make of them."""

import base64
import re
import time
from collections.abc import Iterable
from functools import cache
from urllib.parse import parse_qsl, unquote

from starlette.routing import compile_path

from memory_api.web.messages import Event
from memory_api_cli.server.application import DEFAULT_ROUTE, routes


def http_event(
    method: str,
    target: str,
    headers: Iterable[tuple[str, str]] = (),
    body: bytes = b"",
    source_ip: str = "127.0.0.1",
    with_agents: bool = True,
) -> Event:
    path, _, query = target.partition("?")
    route_key, path_parameters = _match(method, path, with_agents)
    merged = _joined((name.lower(), value) for name, value in headers)
    cookies = merged.pop("cookie", None)
    event: Event = {
        "version": "2.0",
        "routeKey": route_key,
        "rawPath": path,
        "rawQueryString": query,
        "headers": merged,
        "requestContext": {
            "accountId": "000000000000",
            "apiId": "local",
            "domainName": merged.get("host", "localhost"),
            "http": {"method": method, "path": path, "protocol": "HTTP/1.1", "sourceIp": source_ip},
            "routeKey": route_key,
            "stage": "$default",
            "timeEpoch": int(time.time() * 1000),
        },
        "isBase64Encoded": bool(body),
    }
    optional = {
        "body": base64.b64encode(body).decode(),
        "cookies": cookies and cookies.split("; "),
        "pathParameters": path_parameters,
        "queryStringParameters": _joined(parse_qsl(query, keep_blank_values=True)),
    }
    return event | {name: value for name, value in optional.items() if value}


def reply_body(reply: Event) -> bytes:
    body: str = reply.get("body", "")
    return base64.b64decode(body) if reply.get("isBase64Encoded") else body.encode()


def _joined(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    joined: dict[str, str] = {}
    for name, value in pairs:
        joined[name] = f"{joined[name]},{value}" if name in joined else value
    return joined


def _match(method: str, path: str, with_agents: bool) -> tuple[str, dict[str, str]]:
    for key, route_method, pattern in _patterns(with_agents):
        if route_method in (method, "ANY") and (match := pattern.fullmatch(path)):
            return key, {name: unquote(value) for name, value in match.groupdict().items()}
    return DEFAULT_ROUTE, {}


@cache
def _patterns(with_agents: bool) -> list[tuple[str, str, re.Pattern[str]]]:
    # The gateway prefers a literal segment to a variable one, and either to a greedy route.
    keys = sorted(
        routes(with_agents).keys() - {DEFAULT_ROUTE},
        key=lambda key: ("+}" in key, key.count("{"), -key.count("/"), key),
    )
    paths = (key.split()[1].replace("+}", ":path}") for key in keys)
    return [
        (key, key.split()[0], compile_path(path)[0]) for key, path in zip(keys, paths, strict=True)
    ]
