"""XMemo's REST data plane. Its clients use both prefixes, so every route is under each."""

from memory_api.rest import credentials, knowledge, memories
from memory_api.rest.audit import audited
from memory_api.web.endpoint import by_route, endpoint
from memory_api.web.error_replies import xmemo_error

PREFIXES = ("/v1", "/api/v1")
ROUTES = memories.ROUTES | knowledge.ROUTES | credentials.ROUTES
PREFIXED = {
    key.replace(" ", f" {prefix}"): route for key, route in ROUTES.items() for prefix in PREFIXES
}

handler = endpoint(audited(by_route(PREFIXED | credentials.ROOT_ROUTES)), xmemo_error)
