"""OAuth grants: what a person approved for a client, and the tokens that carry it."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from memory_api.auth import opaque_tokens, scopes, screening
from memory_api.auth.caller import Caller, Surface
from memory_api.db.connection import Connection, database
from memory_api.errors import Unauthenticated

Kind = Literal["code", "access", "refresh"]

LIFE: dict[Kind, timedelta] = {
    "code": timedelta(minutes=5),
    "access": timedelta(hours=1),
    "refresh": timedelta(days=30),
}
# Longer than any token, since clients keep their registration between sign-ins.
IDLE_CLIENT_LIFE = timedelta(days=90)

_PREFIXES: dict[Kind, str] = {"code": "moc_", "access": "moa_", "refresh": "mor_"}
_GRANT = """
    INSERT INTO memory_api.oauth_grants (client_id, key_id, resource, code_challenge, redirect_uri)
    VALUES (%s, %s, %s, %s, %s) RETURNING id
"""
_ISSUE = """
    INSERT INTO memory_api.oauth_tokens (token_hash, grant_id, kind, scopes, expires_at)
    VALUES (%s, %s, %s, %s, memory_api.clock() + %s)
"""
# Every look-up goes through the key, so a grant ends when its key is revoked or expires.
_FIND = """
    SELECT grants.id, tokens.scopes, tokens.expires_at, keys.owner, keys.scopes, keys.team,
           client_id, key_id, resource, code_challenge, redirect_uri
    FROM memory_api.oauth_tokens tokens
    JOIN memory_api.oauth_grants grants ON grants.id = grant_id
    JOIN memory_api.valid_api_keys() keys ON keys.id = key_id
    WHERE token_hash = %s AND kind = %s AND tokens.expires_at > memory_api.clock()
"""
_HOLD = "SELECT FROM memory_api.oauth_grants WHERE id = %s FOR UPDATE"
_SPEND = "UPDATE memory_api.oauth_tokens SET spent = true WHERE token_hash = %s AND NOT spent"
_KEEP_CLIENT = (
    "UPDATE memory_api.oauth_clients SET purge_at = memory_api.clock() + %s WHERE id = %s"
)
_END = "DELETE FROM memory_api.oauth_grants WHERE id = %s"


class Approval(NamedTuple):
    client_id: str
    key_id: str
    resource: str
    code_challenge: str
    redirect_uri: str


class Held(NamedTuple):
    """A token that has not expired, and whose grant stands."""

    grant_id: int
    scopes: list[str]
    expires_at: datetime
    owner: str
    key_scopes: list[str]
    team: str | None
    approval: Approval


def approve(approval: Approval, approved: Sequence[str]) -> str:
    """Record the grant, and return its authorization code."""
    with database().for_a_request() as connection, connection.transaction():
        connection.execute(_KEEP_CLIENT, (IDLE_CLIENT_LIFE, approval.client_id))
        [(grant_id,)] = connection.execute(_GRANT, approval)
        return _issue(connection, grant_id, "code", approved)


def find(token: str, kind: Kind) -> Held | None:
    for grant_id, granted, expires_at, owner, key_scopes, team, *approval in database().read(
        _FIND, (opaque_tokens.digest(token), kind)
    ):
        return Held(grant_id, granted, expires_at, owner, key_scopes, team, Approval(*approval))
    return None


def exchange(token: str, held: Held, access_scopes: Sequence[str]) -> tuple[str, str] | None:
    """Spend a code or refresh token for an access token and the next refresh token.

    A second use means that two parties hold it, so it ends the grant, and gives None.
    """
    with database().for_a_request() as connection, connection.transaction():
        connection.execute(_KEEP_CLIENT, (IDLE_CLIENT_LIFE, held.approval.client_id))
        connection.execute(_HOLD, (held.grant_id,))
        if not connection.execute(_SPEND, (opaque_tokens.digest(token),)).rowcount:
            connection.execute(_END, (held.grant_id,))
            return None
        return (
            _issue(connection, held.grant_id, "access", access_scopes),
            _issue(connection, held.grant_id, "refresh", held.scopes),
        )


def end(grant_id: int) -> None:
    with database().for_a_request() as connection:
        connection.execute(_END, (grant_id,))


def identify(token: str, resource: str) -> Caller:
    """Not cached, so that a revoked token fails its next call."""
    held = screening.look_up(opaque_tokens.digest(token), lambda: find(token, "access"))
    if held is None:
        raise Unauthenticated("access_token_unknown_revoked_or_expired")
    if held.approval.resource != resource:
        raise Unauthenticated("access_token_for_another_resource")
    of_key = scopes.allowed_by(held.key_scopes)
    allowed = scopes.allowed_by(held.scopes) & of_key
    key_id = held.approval.key_id
    return Caller(
        held.owner,
        allowed,
        Surface.MCP,
        key_id,
        key_id=key_id,
        team=held.team,
        oauth_client_id=held.approval.client_id,
        approvable=of_key,
    )


def _issue(connection: Connection, grant_id: int, kind: Kind, granted: Sequence[str]) -> str:
    token = opaque_tokens.new(_PREFIXES[kind])
    digest = opaque_tokens.digest(token)
    connection.execute(_ISSUE, (digest, grant_id, kind, list(granted), LIFE[kind]))
    return token
