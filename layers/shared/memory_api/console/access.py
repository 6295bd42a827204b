"""Who can reach a person's memories: connected assistants, and keys."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from memory_api.account import self_service, sign_ins
from memory_api.account.families import manages_all
from memory_api.auth import scopes
from memory_api.config.settings import settings
from memory_api.console import approval, forms, sessions, sign_in
from memory_api.console.visit import Visit
from memory_api.errors import BadRequest
from memory_api.web.messages import Response
from memory_api_common.replies.account import Connection, Key, NewKey

_MEANINGS = approval.MEANINGS | {
    scopes.MANAGE_KEYS: "Make and revoke keys, and run teams",
    scopes.MANAGE_WEBHOOKS: "Make and delete webhooks",
}
_LIVES = {"30 days": 30, "90 days": 90, "1 year": 365, "Never": None}


class _Row(NamedTuple):
    key: Key
    # What ends with it.
    keys: list[Key]
    connections: list[Connection]
    sign_ins: list[str]
    ends_this_session: bool
    is_replaceable: bool


def show_assistants(visit: Visit) -> Response:
    connections = visit.run(self_service.list_connections).connections
    address = f"{visit.request.origin}/mcp"
    shown = {"address": address, "meanings": _MEANINGS, "sees_all": manages_all(visit.caller)}
    return visit.page("assistants", connections=connections, **shown)


def disconnect(visit: Visit) -> Response:
    visit.run(self_service.disconnect, connection_id=visit.query.get("id"))
    return visit.redirect("assistants", done="disconnected")


def show_keys(visit: Visit, made: NewKey | None = None) -> Response:
    caller = visit.caller
    keys: list[Key] = visit.run(self_service.list_keys).keys
    connections = visit.run(self_service.list_connections).connections
    families = {key.id: _family(key.id, keys) for key in keys}
    links = sign_ins.links_of(caller.owner)
    own_family = _family(str(caller.key_id), keys)
    rows = [
        _Row(
            key,
            [each for each in keys if each.id in families[key.id] and each is not key],
            [each for each in connections if each.key_id in families[key.id]],
            [email for key_id, email in links if key_id == key.id],
            ends_this_session=caller.key_id in families[key.id],
            is_replaceable=key.id in own_family,
        )
        for key in keys
    ]
    may_link = settings().oidc_issuer and not (caller.team or visit.session.is_by_provider)
    link_address = f"{sign_in.BY_PROVIDER}?link={forms.token(visit.session.secret, 'link')}"
    return visit.page(
        "keys",
        rows=rows,
        made=made,
        offered={scope: text for scope, text in _MEANINGS.items() if scope in caller.scopes},
        lives=_LIVES,
        link_address=may_link and link_address,
    )


def _family(key_id: str, oldest_first: list[Key]) -> set[str]:
    family = {key_id}
    for key in oldest_first:
        if key.parent_id in family:
            family.add(key.id)
    return family


def create_key(visit: Visit) -> Response:
    form = visit.form
    if not form.all("scope"):
        raise BadRequest("Tick at least one thing that the key may do.")
    if form["life"] not in _LIVES:
        raise BadRequest("Choose when the key expires.")
    days = _LIVES[form["life"]]
    made = visit.run(
        self_service.create_key,
        scopes=form.all("scope"),
        label=form["label"],
        expires_at=days and (datetime.now(UTC) + timedelta(days)).isoformat(),
    )
    # Not a redirect: the secret is in this reply alone.
    return show_keys(visit, made)


def replace_key(visit: Visit) -> Response:
    keeps = bool(visit.form["keep_issued"])
    made = visit.run(self_service.replace_key, key_id=visit.query.get("id"), keep_issued=keeps)
    if made.id == visit.caller.key_id:
        sessions.go_on_with(visit.session, made.key)
    return show_keys(visit, made)


def revoke_key(visit: Visit) -> Response:
    visit.run(self_service.revoke_key, key_id=visit.query.get("id"))
    return visit.redirect("keys", done="revoked")
