"""OAuth grants: what a person approved for a client, and the tokens that carry it."""

import json
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from memory_api.auth import api_keys, opaque_tokens, scopes, screening
from memory_api.auth.audit import Act, actor_of, on_behalf_of
from memory_api.auth.caller import Caller, Surface
from memory_api.db.connection import Connection, database
from memory_api.errors import Unauthenticated
from memory_api.limits.budgets import Policy
from memory_api.shown_names import shown_name

Kind = Literal["code", "access", "refresh"]

LIFE: dict[Kind, timedelta] = {
    "code": timedelta(minutes=5),
    "access": timedelta(hours=1),
    "refresh": timedelta(days=30),
}
# Assistants refresh several times at once, and have repeated one nearly eight minutes later.
REPEATED_REFRESH = timedelta(minutes=10)
# Longer than any token, since clients keep their registration between sign-ins.
IDLE_CLIENT_LIFE = timedelta(days=365)

_PREFIXES: dict[Kind, str] = {"code": "moc_", "access": "moa_", "refresh": "mor_"}
_GRANT = """
    INSERT INTO memory_api.oauth_grants (
        client_id, key_id, resource, code_challenge, redirect_uri, form_hash, created_at)
    VALUES (%s, %s, %s, %s, %s, %s, memory_api.clock())
    ON CONFLICT (form_hash) DO UPDATE SET form_hash = excluded.form_hash
    RETURNING id, key_id, person, xmax = 0
"""
_IS_IN_USE = "SELECT FROM memory_api.oauth_tokens WHERE grant_id = %s AND kind <> 'code' LIMIT 1"
_DROP_OTHER_CODES = (
    "DELETE FROM memory_api.oauth_tokens WHERE grant_id = %s AND (scopes <> %s OR %s)"
)
_SET_KEY = "UPDATE memory_api.oauth_grants SET key_id = %s WHERE id = %s"
_BY_FORM = "SELECT id, person, key_id FROM memory_api.oauth_grants WHERE form_hash = %s"
_ISSUE = """
    INSERT INTO memory_api.oauth_tokens (token_hash, grant_id, kind, scopes, expires_at)
    VALUES (%s, %s, %s, %s, memory_api.clock() + %s)
"""
# A grant that was approved with a key ends when that key is revoked or expires.
_FIND = """
    SELECT grants.id, tokens.scopes, tokens.expires_at, person,
           coalesce(keys.scopes, tokens.scopes), keys.team,
           coalesce(budget_key, person), used.budgets,
           (SELECT metadata FROM memory_api.oauth_clients WHERE id = client_id),
           client_id, key_id, resource, code_challenge, redirect_uri
    FROM memory_api.oauth_tokens tokens
    JOIN memory_api.oauth_grants grants ON grants.id = grant_id
    LEFT JOIN routines.valid_api_keys() keys ON keys.id = key_id,
    routines.note_key_use(keys.id, grants.id) used
    WHERE token_hash = %s AND kind = %s AND tokens.expires_at > memory_api.clock()
      AND (key_id IS NULL) = (keys.id IS NULL)
"""
_HOLD = "SELECT FROM memory_api.oauth_grants WHERE id = %s FOR UPDATE"
_SPEND = """
    UPDATE memory_api.oauth_tokens
    SET spent = true, spent_at = coalesce(spent_at, memory_api.clock())
    WHERE token_hash = %s
      AND (NOT spent OR (kind = 'refresh' AND spent_at > memory_api.clock() - %s))
"""
# A repeated refresh leaves a grant with several refresh tokens. Using one spends the others, so
# a thief cannot keep a line of their own going.
_SPEND_SIBLINGS = """
    UPDATE memory_api.oauth_tokens SET spent = true, spent_at = memory_api.clock()
    WHERE grant_id = %(grant)s AND kind = 'refresh' AND NOT spent AND EXISTS (
        SELECT FROM memory_api.oauth_tokens
        WHERE token_hash = %(hash)s AND kind = 'refresh' AND NOT spent)
"""
_KEEP_CLIENT = """
    UPDATE memory_api.oauth_clients SET purge_at = memory_api.clock() + %s, approved = true
    WHERE id = %s
"""
_END = "SELECT routines.end_grants(ARRAY[%s::bigint], %s, %s)"


class Approval(NamedTuple):
    client_id: str
    key_id: str | None
    resource: str
    code_challenge: str
    redirect_uri: str


class Held(NamedTuple):
    """A token that has not expired, and whose grant stands."""

    grant_id: int
    scopes: list[str]
    expires_at: datetime
    person: str
    key_scopes: list[str]
    team: str | None
    budget_key: str
    budgets: dict[Policy, int] | None
    client_metadata: str
    approval: Approval


def approve(
    approver: Caller, audit_id: str, approval: Approval, approved: Sequence[str], form_hash: bytes
) -> str | None:
    """Record the grant, and return its authorization code.

    A form that is sent again gets another code for the same grant, since the browser may have
    dropped the first. Once the client holds tokens, it gets None.
    """
    with database().transaction() as connection:
        api_keys.hold(connection, approver.key_id, approver.key_hash)
        connection.execute(_KEEP_CLIENT, (IDLE_CLIENT_LIFE, approval.client_id))
        [(grant_id, first_key, first_person, is_new)] = connection.execute(
            _GRANT, (*approval, form_hash)
        )
        if connection.execute(_IS_IN_USE, (grant_id,)).rowcount:
            return None
        connection.execute(
            _DROP_OTHER_CODES, (grant_id, list(approved), first_key != approval.key_id)
        )
        connection.execute(_SET_KEY, (approval.key_id, grant_id))
        act = Act(audit_id, actor_of(approver, via="console"))
        if first_key != approval.key_id:
            on_behalf_of(audit_id, first_person, first_key).record(
                connection, first_person, "connection.end", [str(grant_id)]
            )
        if is_new or first_key != approval.key_id:
            act.record(connection, approver.owner, "connection.create", [str(grant_id)])
        return _issue(connection, grant_id, "code", approved)


def deny(audit_id: str, form_hash: bytes) -> None:
    """A person may approve, go back, and deny."""
    with database().transaction() as connection:
        for grant_id, person, key_id in connection.execute(_BY_FORM, (form_hash,)).fetchall():
            connection.execute(
                _END, (grant_id, *on_behalf_of(audit_id, person, key_id).arguments())
            )


def find(token: str, kind: Kind) -> Held | None:
    for row in database().read(_FIND, (opaque_tokens.digest(token), kind)):
        return Held._make((*row[:9], Approval._make(row[9:])))
    return None


def exchange(
    audit_id: str, token: str, held: Held, access_scopes: Sequence[str]
) -> tuple[str, str] | None:
    """Spend a code or refresh token for an access token and the next refresh token.

    A refresh that is soon repeated gets a pair of its own. Any other second use means that two
    parties hold it, so it ends the grant, and gives None.
    """
    with database().transaction() as connection:
        connection.execute(_KEEP_CLIENT, (IDLE_CLIENT_LIFE, held.approval.client_id))
        connection.execute(_HOLD, (held.grant_id,))
        digest = opaque_tokens.digest(token)
        connection.execute(_SPEND_SIBLINGS, {"grant": held.grant_id, "hash": digest})
        if not connection.execute(_SPEND, (digest, REPEATED_REFRESH)).rowcount:
            _end(connection, audit_id, held)
            return None
        return (
            _issue(connection, held.grant_id, "access", access_scopes),
            _issue(connection, held.grant_id, "refresh", held.scopes),
        )


def end(audit_id: str, held: Held) -> None:
    with database().transaction() as connection:
        _end(connection, audit_id, held)


def identify(token: str, resource: str) -> Caller:
    """Not cached, so that a revoked token fails its next call."""
    held = screening.look_up(opaque_tokens.digest(token), lambda: find(token, "access"))
    if held is None:
        raise Unauthenticated("access_token_unknown_revoked_or_expired")
    if held.approval.resource != resource:
        raise Unauthenticated("access_token_for_another_resource")
    of_key = scopes.allowed_by(held.key_scopes)
    allowed = scopes.allowed_by(held.scopes) & of_key
    return Caller(
        held.person,
        allowed,
        Surface.MCP,
        held.budget_key,
        person=held.person,
        key_id=held.approval.key_id,
        team=held.team,
        oauth_client_id=held.approval.client_id,
        oauth_client_name=shown_name(json.loads(held.client_metadata).get("client_name", "")),
        approvable=of_key,
        budgets=held.budgets or {},
    )


def _end(connection: Connection, audit_id: str, held: Held) -> None:
    act = on_behalf_of(audit_id, held.person, held.approval.key_id, held.approval.client_id)
    connection.execute(_END, (held.grant_id, *act.arguments()))


def _issue(connection: Connection, grant_id: int, kind: Kind, granted: Sequence[str]) -> str:
    token = opaque_tokens.new(_PREFIXES[kind])
    digest = opaque_tokens.digest(token)
    connection.execute(_ISSUE, (digest, grant_id, kind, list(granted), LIFE[kind]))
    return token
