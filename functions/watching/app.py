"""Tickets for WebSockets, and the sockets' own connects and disconnects."""

from memory_api.push import connecting
from memory_api.web.endpoint import by_route, endpoint
from memory_api.web.messages import Event

_ROUTES = {"$connect": connecting.connect, "$disconnect": connecting.disconnect}
_handler = endpoint(by_route(_ROUTES, otherwise=connecting.give_ticket))


def handler(event: Event, context: object) -> Event:
    if "connectionId" not in event["requestContext"]:
        return _handler(event, context)
    # A WebSocket API's events have another shape, and only the status of a reply counts.
    as_http = event | {"routeKey": event["requestContext"]["routeKey"], "rawPath": ""}
    return {"statusCode": _handler(as_http, context)["statusCode"]}
