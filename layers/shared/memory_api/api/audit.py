"""Gives every reply its audit id, even a refusal."""

from memory_api.web.endpoint import Route
from memory_api.web.messages import Request, Response


def audited(route: Route) -> Route:
    def handle(request: Request) -> Response:
        request.reply_headers["x-xmemo-audit-id"] = request.audit_id
        return route(request)

    return handle
