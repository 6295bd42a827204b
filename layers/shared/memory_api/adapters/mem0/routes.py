"""Finds the call that a request under /mem0 makes."""

import re
from collections.abc import Callable
from urllib.parse import unquote

from memory_api.adapters.mem0 import reading, writing
from memory_api.adapters.mem0.asked import Asked
from memory_api.adapters.mem0.filters import Json
from memory_api.auth.admission import identify_agent
from memory_api.declarations import fields
from memory_api.declarations.access import Call
from memory_api.errors import BadRequest, NotFound, Unprocessable
from memory_api.web.messages import Request, Response, json_response

PREFIX = "/mem0"
ROUTES: dict[str, Callable[..., object]] = {
    "GET /v1/ping": reading.ping,
    "GET /v1/event/{id}": reading.event,
    "POST /v3/memories/add": writing.add,
    "POST /v3/memories/search": reading.search,
    "POST /v3/memories": reading.get_all,
    "GET /v1/memories/{id}": reading.get,
    "PUT /v1/memories/{id}": writing.update,
    "DELETE /v1/memories/{id}": writing.delete,
    "GET /v1/memories/{id}/history": reading.history,
    "DELETE /v1/memories": writing.delete_all,
    "PUT /v1/batch": writing.batch_update,
    "DELETE /v1/batch": writing.batch_delete,
    "GET /v1/entities": reading.entities,
    "DELETE /v2/entities/{type}/{name}": writing.delete_entity,
}
_PATTERNS = {key: re.compile(re.sub(r"{\w+}", "([^/]+)", key) + "/?") for key in ROUTES}


def serve(request: Request, read_body: Callable[[Request], Json]) -> Response:
    # A host that ends with a slash gives two.
    asked = f"{request.method} /{request.path.removeprefix(PREFIX).lstrip('/')}"
    for key, pattern in _PATTERNS.items():
        if match := pattern.fullmatch(asked):
            request.log["route"] = key.replace(" ", f" {PREFIX}")
            break
    else:
        raise NotFound("This part of mem0's API is not supported here", code="not_supported")
    if header := request.headers.get("authorization"):
        request.headers["authorization"] = re.sub(r"(?i)^token ", "Bearer ", header)
    call = Call(request, identify_agent(request))
    try:
        options = dict(request.query()) | read_body(request)
        _check_nesting(options)
        return json_response(ROUTES[key](Asked(call, options), *map(unquote, match.groups())))
    except (Unprocessable, BadRequest) as refusal:
        call.pay()
        # Its clients show `detail`, which must be one text.
        raise BadRequest(refusal.message, code=refusal.code) from None


def _check_nesting(options: Json) -> None:
    try:
        fields.storable_json([options.get("filters"), options.get("metadata")])
    except ValueError as error:
        raise BadRequest(f"filters and metadata: {error}") from None
