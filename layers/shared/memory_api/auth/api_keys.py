"""API keys: `mos_<id>:<secret>`. The id names a key in lists and logs."""

import re
import secrets
import time
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from memory_api.auth import opaque_tokens, scopes, screening
from memory_api.auth.audit import Act
from memory_api.auth.caller import Caller, Surface
from memory_api.db.connection import Connection, database
from memory_api.errors import Forbidden, Unauthenticated
from memory_api.process import Recent, once_per_process

# How long a revoked key can go on working.
CACHE_SECONDS = 10

SURFACES = Surface.READ_API | Surface.REST | Surface.MCP

_KEY = re.compile(r"mos_[0-9a-f]{16}:[A-Za-z0-9_-]{43}")
_ACCESS = "SELECT * FROM routines.api_key_access(%s), routines.note_key_use(id, NULL)"
_LOCK = "SELECT FROM memory_api.api_keys WHERE id = %s FOR SHARE"
_STILL_VALID = """
    SELECT owner, team, expires_at FROM routines.valid_api_keys()
    WHERE id = %s AND key_hash = %s
"""
_STORE = """
    INSERT INTO memory_api.api_keys (id, key_hash, owner, scopes, team, label, expires_at, parent)
    VALUES (%s, %s, %s, %s, %s, %s, %s, %s)
"""


def new_key() -> str:
    return opaque_tokens.new(f"mos_{secrets.token_hex(8)}:")


def id_of(key: str) -> str:
    return key.partition(":")[0]


def store(
    connection: Connection,
    act: Act,
    key: str,
    owner: str,
    granted: Iterable[str],
    *,
    label: str,
    team: str | None = None,
    expires_at: datetime | None = None,
    parent: str | None = None,
) -> None:
    digest = opaque_tokens.digest(key)
    connection.execute(
        _STORE, (id_of(key), digest, owner, list(granted), team, label, expires_at, parent)
    )
    act.record(connection, owner, "key.create", [id_of(key)])


class Held(NamedTuple):
    owner: str
    team: str | None
    expires_at: datetime | None


def hold(connection: Connection, key_id: str | None, key_hash: bytes | None) -> Held:
    """Locks a key while a transaction issues something with it, so that replacing the key at that
    moment ends the new thing too. `key_hash` must be of the key's current secret."""
    connection.execute(_LOCK, (key_id,))
    if (found := connection.execute(_STILL_VALID, (key_id, key_hash)).fetchone()) is None:
        raise Forbidden("the key that was to issue this has ended", code="access_denied")
    return Held(*found)


@once_per_process
def _recent() -> Recent[tuple[Caller, float]]:
    return Recent()


def forget_recent() -> None:
    """So that a revocation holds at once in the process that made it."""
    _recent().clear()


def identify(key: str, *, afresh: bool = False) -> Caller:
    if not _KEY.fullmatch(key):
        raise Unauthenticated("api_key_malformed")
    return by_digest(opaque_tokens.digest(key), afresh=afresh)


def by_digest(digest: bytes, *, afresh: bool = False) -> Caller:
    """`digest` is a key's hash, or the public key that has verified one of its user tokens."""
    started = time.time()
    if not afresh and (entry := _recent().get(digest.hex())) and started < entry[1]:
        return entry[0]

    rows = screening.look_up(digest, lambda: database().read(_ACCESS, (digest,)))
    if not rows:
        raise Unauthenticated("api_key_unknown_revoked_or_expired")
    [(key_id, owner, granted, team, expires_at, budget_key, budgets)] = rows
    caller = Caller(
        owner,
        scopes.allowed_by(granted),
        SURFACES,
        budget_key,
        person=owner,
        key_id=key_id,
        team=team,
        budgets=budgets or {},
        key_hash=digest,
    )
    until = started + CACHE_SECONDS
    _recent().put(
        digest.hex(), (caller, min(until, expires_at.timestamp()) if expires_at else until)
    )
    return caller
