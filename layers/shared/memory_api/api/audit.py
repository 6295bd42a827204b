"""Gives each reply an id of our own, by which its log line can be found."""

import uuid

from memory_api.web.endpoint import Route
from memory_api.web.messages import Request, Response


def audited(route: Route) -> Route:
    def handle(request: Request) -> Response:
        request.reply_headers["x-xmemo-audit-id"] = request.log["audit_id"] = str(uuid.uuid4())
        return route(request)

    return handle
