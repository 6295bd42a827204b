"""A key's family: the keys and connections that were issued with it, which it may list and end."""

import json
from collections.abc import Sequence
from datetime import datetime

import msgspec
from psycopg.rows import dict_row

from memory_api.auth import api_keys, opaque_tokens, scopes
from memory_api.auth.audit import Act
from memory_api.auth.caller import Caller
from memory_api.db.connection import Connection as DatabaseConnection
from memory_api.db.connection import database
from memory_api.declarations.access import Access
from memory_api.errors import Forbidden, InsufficientScope, NotFound
from memory_api_common.replies.account import Connection, Key

MOST_KEYS = 200
MOST_CONNECTIONS_LISTED = 1000

_REACHED = """
    SELECT * FROM routines.keys_reached_by(%(own)s, %(manages)s)
    WHERE key_hash NOT IN (SELECT routines.unheld_keys(%(owner)s))
"""
_KEYS = f"""
    SELECT id, label, scopes, team AS team_id, parent AS parent_id, id = %(own)s AS is_this_key,
           routines.rfc3339(created_at) AS created_at,
           routines.rfc3339(expires_at) AS expires_at,
           routines.rfc3339(last_used_at) AS last_used_at
    FROM ({_REACHED}) reached ORDER BY reached.created_at
"""
_CONNECTIONS = f"""
    SELECT grants.id::text, client_id, metadata, verified, key_id, newest.scopes,
           routines.rfc3339(grants.created_at) AS created_at,
           routines.rfc3339(grants.last_used_at) AS last_used_at
    FROM routines.grants_reached_by(%(own)s, %(manages)s) grants
    JOIN memory_api.oauth_clients clients ON clients.id = client_id, LATERAL (
        SELECT scopes FROM memory_api.oauth_tokens
        WHERE grant_id = grants.id AND expires_at > memory_api.clock()
        ORDER BY expires_at DESC LIMIT 1) newest
    ORDER BY grants.id DESC LIMIT {MOST_CONNECTIONS_LISTED}
"""
_ACT = "%(audit_id)s, %(actor)s"
_DISCONNECT = f"""
    SELECT routines.end_grants(ARRAY[id], {_ACT})
    FROM routines.grants_reached_by(%(own)s, %(manages)s) WHERE id = %(id)s
"""
_REVOKE = f"SELECT routines.revoke_key(id, {_ACT}) FROM ({_REACHED}) reached WHERE id = %(id)s"
_REPLACE = f"""
    SELECT routines.replace_key(id, %(hash)s, %(keep)s, {_ACT}) FROM ({_REACHED}) reached
    WHERE id = %(id)s
"""
_COUNT = "SELECT count(*) FROM routines.valid_api_keys() WHERE owner = %s"


def keys(caller: Caller) -> list[Key]:
    return msgspec.convert(_rows(_KEYS, caller), list[Key])


def connections(caller: Caller) -> list[Connection]:
    rows = _rows(_CONNECTIONS, caller)
    for row in rows:
        row["client_name"] = json.loads(str(row["metadata"])).get("client_name")
    return msgspec.convert(rows, list[Connection])


def disconnect(access: Access, connection_id: int) -> None:
    _change(access, _DISCONNECT, "connection", id=connection_id)


def revoke(access: Access, key_id: str) -> None:
    _change(access, _REVOKE, "key", id=key_id)


def replace(access: Access, key_id: str, keep_issued: bool = False) -> str:
    """Only within the caller's family, or `keys:manage` could get the secret of a stronger key."""
    key = opaque_tokens.new(f"{key_id}:")
    digest = opaque_tokens.digest(key)
    _change(access, _REPLACE, "key", id=key_id, hash=digest, keep=keep_issued, manages=False)
    return key


def create(access: Access, granted: Sequence[str], label: str, expires_at: datetime | None) -> str:
    caller = access.caller
    if beyond := sorted(scopes.allowed_by(granted) - caller.scopes):
        raise InsufficientScope(beyond[0])
    return issue(access.act, caller.key_id, caller.key_hash, granted, label, expires_at)


def issue(
    act: Act,
    parent: str | None,
    parent_hash: bytes | None,
    granted: Sequence[str],
    label: str,
    expires_at: datetime | None = None,
) -> str:
    """A new key, which has its parent's owner and team, and ends with it at the latest."""
    key = api_keys.new_key()
    with database().transaction() as connection:
        owner, team, parent_expires_at = api_keys.hold(connection, parent, parent_hash)
        require_room(connection, owner)
        end = min(filter(None, (expires_at, parent_expires_at)), default=None)
        api_keys.store(
            connection,
            act,
            key,
            owner,
            granted,
            label=label,
            team=team,
            expires_at=end,
            parent=parent,
        )
    return key


def require_room(connection: DatabaseConnection, owner: str) -> None:
    if connection.execute(_COUNT, (owner,)).fetchall()[0][0] >= MOST_KEYS:
        raise Forbidden(
            f"You have {MOST_KEYS} keys, which is the most. Revoke one.", code="quota_exceeded"
        )


def manages_all(caller: Caller) -> bool:
    # A team's key reaches nothing personal.
    return scopes.MANAGE_KEYS in caller.scopes and caller.team is None


def _reach(caller: Caller) -> dict[str, object]:
    return {"own": caller.key_id, "owner": caller.owner, "manages": manages_all(caller)}


def _rows(query: str, caller: Caller) -> list[dict[str, object]]:
    with database().transaction() as connection:
        return connection.cursor(row_factory=dict_row).execute(query, _reach(caller)).fetchall()


def _change(access: Access, statement: str, what: str, **given: object) -> None:
    audit_id, actor = access.act.arguments()
    values = _reach(access.caller) | given | {"audit_id": audit_id, "actor": actor}
    with database().transaction() as connection:
        if not connection.execute(statement, values).rowcount:
            raise NotFound(f"{what} not found")
    api_keys.forget_recent()
