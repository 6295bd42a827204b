"""Serves the operations as REST. The gateway sends everything under their prefixes here."""

import re
from functools import partial
from urllib.parse import unquote

from memory_api.api import catalog, inputs
from memory_api.auth import sandboxes
from memory_api.auth.admission import identify_agent, presented_token
from memory_api.declarations.access import Call, Claimable
from memory_api.declarations.invocation import invoke
from memory_api.declarations.operation import Audience, Operation
from memory_api.errors import Conflict, PreconditionFailed
from memory_api.web import cors
from memory_api.web.messages import Request, Response, json_response

ROUTES = {
    key: operation
    for _, operation in catalog.OPERATIONS
    for route in operation.routes
    for key in catalog.served_as(route)
}
# A route with no parameter is tried first, so `/memories/search` is never a memory's id.
_PATTERNS = {key: re.sub(r"{(\w+)}", r"(?P<\1>[^/]+)", key) for key in ROUTES if "{" in key}


def serve(request: Request) -> Response:
    if request.method == "OPTIONS":
        return cors.preflight(request)
    if request.path.startswith(catalog.MEM0_PREFIX):
        return catalog.serve_mem0(request, inputs.json_object)
    key, path_values = route_of(request.method, request.path)
    request.log["route"] = key
    operation = ROUTES[key]
    try:
        reply = _perform(operation, request, path_values)
    except Conflict as conflict:
        if conflict.code == PreconditionFailed.code and "if-match" in request.headers:
            raise PreconditionFailed(conflict.message) from None
        raise
    if version := getattr(reply, "version", None):
        request.reply_headers["etag"] = f'"{version}"'
    made_nothing = getattr(reply, "outcome", None) not in (None, "created")
    return json_response(reply, 200 if made_nothing else operation.status)


def route_of(method: str, path: str) -> tuple[str, dict[str, str]]:
    asked = f"{method} {path}"
    if asked in ROUTES and asked not in _PATTERNS:
        return asked, {}
    for key, pattern in _PATTERNS.items():
        if match := re.fullmatch(pattern, asked):
            return key, {name: unquote(value) for name, value in match.groupdict().items()}
    raise catalog.unknown_route(path)


def _perform(operation: Operation, request: Request, path_values: dict[str, str]) -> object:
    read = partial(inputs.read, request, operation.request, path_values)
    if operation.audience == Audience.ANYONE:
        return operation.perform(request, read())
    if operation.audience == Audience.AGENTS_BEING_CLAIMED:
        sandbox = sandboxes.by_token(presented_token(request) or "")
        Call(request, sandboxes.caller_of(sandbox)).pay()
        return operation.perform(Claimable(sandbox, request.audit_id), read())
    return invoke(Call(request, identify_agent(request)), operation, read)
