"""The keys and connections that came of a key, which it may list and end."""

import json
from collections.abc import Sequence
from datetime import datetime

import msgspec
from psycopg.rows import dict_row

from memory_api.account.replies import Connection, Key
from memory_api.auth import api_keys, opaque_tokens, scopes
from memory_api.auth.caller import Caller
from memory_api.db.connection import database
from memory_api.errors import Forbidden, InsufficientScope, NotFound

MOST_KEYS = 200
MOST_CONNECTIONS_LISTED = 1000

_REACHED = "SELECT * FROM routines.keys_reached_by(%(own)s, %(manages)s)"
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
    FROM ({_REACHED}) reached JOIN memory_api.oauth_grants grants ON key_id = reached.id
    JOIN memory_api.oauth_clients clients ON clients.id = client_id, LATERAL (
        SELECT scopes FROM memory_api.oauth_tokens
        WHERE grant_id = grants.id AND expires_at > memory_api.clock()
        ORDER BY expires_at DESC LIMIT 1) newest
    ORDER BY grants.id DESC LIMIT {MOST_CONNECTIONS_LISTED}
"""
_DISCONNECT = f"""
    DELETE FROM memory_api.oauth_grants
    WHERE id = %(id)s AND key_id IN (SELECT id FROM ({_REACHED}) reached)
"""
_REVOKE = f"SELECT routines.revoke_key(id) FROM ({_REACHED}) reached WHERE id = %(id)s"
_REPLACE = f"""
    SELECT routines.replace_key(id, %(hash)s, %(keep)s) FROM ({_REACHED}) reached
    WHERE id = %(id)s
"""
_COUNT = "SELECT count(*) FROM routines.valid_api_keys() WHERE owner = %s"
_HASH = "SELECT key_hash FROM memory_api.api_keys WHERE id = %s"
# A replacement waits for this lock, and so sees the new key.
_HOLD_PARENT = f"{_HASH} FOR SHARE"
_PARENT = """
    SELECT owner, team, expires_at FROM routines.valid_api_keys()
    WHERE id = %s AND key_hash = coalesce(%s, key_hash)
"""


def keys(caller: Caller) -> list[Key]:
    return msgspec.convert(_rows(_KEYS, caller), list[Key])


def connections(caller: Caller) -> list[Connection]:
    rows = _rows(_CONNECTIONS, caller)
    for row in rows:
        row["client_name"] = json.loads(str(row["metadata"])).get("client_name")
    return msgspec.convert(rows, list[Connection])


def disconnect(caller: Caller, connection_id: int) -> None:
    _change(_DISCONNECT, _reach(caller) | {"id": connection_id}, "connection")


def revoke(caller: Caller, key_id: str) -> None:
    _change(_REVOKE, _reach(caller) | {"id": key_id}, "key")


def replace(caller: Caller, key_id: str, keep_issued: bool = False) -> str:
    """Managing keys is not enough, since the new secret could be for a stronger key."""
    key = opaque_tokens.new(f"{key_id}:")
    change = {"id": key_id, "hash": opaque_tokens.digest(key), "keep": keep_issued}
    _change(_REPLACE, {"own": caller.key_id, "manages": False, **change}, "key")
    return key


def hash_of(key_id: str) -> bytes | None:
    return next((digest for (digest,) in database().read(_HASH, (key_id,))), None)


def create(caller: Caller, granted: Sequence[str], label: str, expires_at: datetime | None) -> str:
    if beyond := sorted(scopes.allowed_by(granted) - caller.scopes):
        raise InsufficientScope(beyond[0])
    assert caller.key_id is not None
    return issue(caller.key_id, caller.key_hash, granted, label, expires_at)


def issue(
    parent: str,
    parent_hash: bytes | None,
    granted: Sequence[str],
    label: str,
    expires_at: datetime | None = None,
) -> str:
    """A new key, which has its parent's owner and team, and ends with it at the latest.

    `parent_hash` is of the secret that asked for it, which must not have been replaced since.
    """
    key = api_keys.new_key()
    with database().transaction() as connection:
        connection.execute(_HOLD_PARENT, (parent,))
        if (found := connection.execute(_PARENT, (parent, parent_hash)).fetchone()) is None:
            raise Forbidden("the key that was to issue this one has ended", code="access_denied")
        owner, team, parent_expires_at = found
        if connection.execute(_COUNT, (owner,)).fetchall()[0][0] >= MOST_KEYS:
            raise Forbidden(
                f"an owner may have {MOST_KEYS} keys. Revoke one", code="quota_exceeded"
            )
        end = min(filter(None, (expires_at, parent_expires_at)), default=None)
        api_keys.store(
            connection, key, owner, granted, label=label, team=team, expires_at=end, parent=parent
        )
    return key


def _reach(caller: Caller) -> dict[str, object]:
    # A team's key reaches nothing personal.
    manages = scopes.MANAGE_KEYS in caller.scopes and caller.team is None
    return {"own": caller.key_id, "manages": manages}


def _rows(query: str, caller: Caller) -> list[dict[str, object]]:
    with database().transaction() as connection:
        return connection.cursor(row_factory=dict_row).execute(query, _reach(caller)).fetchall()


def _change(statement: str, values: dict[str, object], what: str) -> None:
    with database().transaction() as connection:
        if not connection.execute(statement, values).rowcount:
            raise NotFound(f"{what} not found")
    api_keys.forget_recent()
