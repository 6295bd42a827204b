"""Who can reach a person's memories: connected assistants, and keys."""

from datetime import UTC, datetime, timedelta

from memory_api.account import self_service
from memory_api.auth import opaque_tokens, scopes
from memory_api.console import approval, sessions
from memory_api.console.visit import Visit
from memory_api.errors import BadRequest
from memory_api.web.messages import Response
from memory_api_common.replies.account import NewKey

_MEANINGS = approval.MEANINGS | {
    scopes.MANAGE_KEYS: "Make and revoke keys",
    scopes.MANAGE_WEBHOOKS: "Make and delete webhooks",
}
_LIVES = {"30 days": 30, "90 days": 90, "1 year": 365, "Never": None}


def show_assistants(visit: Visit) -> Response:
    connections = visit.run(self_service.list_connections).connections
    address = f"{visit.request.origin}/mcp"
    return visit.page("assistants", connections=connections, address=address, meanings=_MEANINGS)


def disconnect(visit: Visit) -> Response:
    visit.run(self_service.disconnect, connection_id=visit.query.get("id"))
    return visit.redirect("assistants", done="disconnected")


def show_keys(visit: Visit, made: NewKey | None = None) -> Response:
    offered = {scope: text for scope, text in _MEANINGS.items() if scope in visit.caller.scopes}
    keys = visit.run(self_service.list_keys).keys
    return visit.page(
        "keys", keys=keys, made=made, offered=offered, lives=_LIVES, once=opaque_tokens.new()
    )


def create_key(visit: Visit) -> Response:
    form = visit.form
    if not form.all("scope"):
        raise BadRequest("Tick at least one thing that the key may do.")
    if form["life"] not in _LIVES:
        raise BadRequest("Choose when the key expires.")
    if not sessions.is_first_sending(form["once"]):
        return visit.redirect("keys", done="sent_before")
    days = _LIVES[form["life"]]
    made = visit.run(
        self_service.create_key,
        scopes=form.all("scope"),
        label=form["label"],
        expires_at=days and (datetime.now(UTC) + timedelta(days)).isoformat(),
    )
    # Not a redirect: the secret is in this reply alone.
    return show_keys(visit, made)


def revoke_key(visit: Visit) -> Response:
    visit.run(self_service.revoke_key, key_id=visit.query.get("id"))
    return visit.redirect("keys", done="revoked")
