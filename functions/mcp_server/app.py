"""The hosted MCP endpoint, and the OAuth server and pages that lead to it."""

from memory_api.web.endpoint import by_route, endpoint
from memory_api.web.error_replies import xmemo_error

handler = endpoint(by_route({}), xmemo_error)
