"""From a read credential to an open socket, by way of a ticket that works once."""

from datetime import UTC, datetime, timedelta

import msgspec

from memory_api.auth import opaque_tokens
from memory_api.auth.admission import admit_reader, presented_token
from memory_api.auth.spaces import readable_feed
from memory_api.config.settings import settings
from memory_api.db import redis_store
from memory_api.db.connection import database
from memory_api.errors import OverBudget, Unauthenticated
from memory_api.feed import query
from memory_api.push import roster, standing
from memory_api.web.messages import Request, Response, json_response
from memory_api_common.replies.feed import Watch

TICKET_SECONDS = 60
MOST_SOCKETS = 100
# Where a server takes sockets. On AWS they have an API of their own.
SOCKET_PATH = "/v1/socket"

_ADD = "SELECT * FROM routines.add_socket(%s, %s, %s, %s, %s::jsonb, %s)"


class _Ticket(msgspec.Struct):
    owner: str
    key_hash: bytes | None
    credential: standing.Credential | None


def give_ticket(request: Request) -> Response:
    caller = admit_reader(request)
    owner = readable_feed(caller, request.path_parameter("owner"))
    query.only([], request.query())
    ticket, expires_at = opaque_tokens.new(), datetime.now(UTC) + timedelta(seconds=TICKET_SECONDS)
    held = _Ticket(owner, caller.key_hash, standing.kept_of(caller, presented_token(request)))
    redis_store.command("SET", _key(ticket), msgspec.json.encode(held), "EX", TICKET_SECONDS)
    address = settings().sockets_url or f"ws{request.origin.removeprefix('http')}{SOCKET_PATH}"
    return json_response(Watch(f"{address}?ticket={ticket}", f"{expires_at:%Y-%m-%dT%H:%M:%SZ}"))


def connect(request: Request) -> Response:
    given = (request.event.get("queryStringParameters") or {}).get("ticket", "")
    if not (stored := redis_store.command("GETDEL", _key(given))):
        raise Unauthenticated("ticket_unknown_used_or_expired")
    ticket, context = msgspec.json.decode(stored, type=_Ticket), request.event["requestContext"]
    request.log["owner"] = ticket.owner
    credential = ticket.credential and msgspec.json.encode(ticket.credential).decode()
    socket = (context["connectionId"], context["apiId"], ticket.owner, ticket.key_hash, credential)
    [(is_added, needs_notifier)] = database().read(_ADD, (*socket, MOST_SOCKETS))
    if needs_notifier and settings().notifier_function:
        # Slow to load, and needed only by the first watcher.
        from memory_api.push.aws import start_notifier

        start_notifier()
    if not is_added:
        raise OverBudget("owner_sockets", MOST_SOCKETS, window_seconds=60, retry_after=60)
    roster.add(context["apiId"], context["connectionId"])
    return Response()


def disconnect(request: Request) -> Response:
    context = request.event["requestContext"]
    database().read("SELECT routines.remove_socket(%s)", (context["connectionId"],))
    roster.remove(context["apiId"], context["connectionId"])
    return Response()


def _key(ticket: str) -> str:
    return f"ticket:{opaque_tokens.digest(ticket).hex()}"
