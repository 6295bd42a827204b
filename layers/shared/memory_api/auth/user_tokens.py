"""Tokens that confine a key to one of its app's end users.

A token is signed and not stored, so there is nothing to clean up. The signing key is derived from
the API key's secret, and the database has only its public half, so a copy of that mints nothing.
"""

import secrets
import time
from datetime import UTC, datetime

import msgspec
from nacl.exceptions import CryptoError
from nacl.signing import SigningKey, VerifyKey

from memory_api.auth import api_keys, opaque_tokens, scopes
from memory_api.auth.caller import Caller, Surface
from memory_api.db.connection import database
from memory_api.errors import Unauthenticated
from memory_api.limits import budgets
from memory_api_common import base64url

PREFIX = "mou_"

_PUBLIC_KEY_BYTES = 32
NEVER_GIVEN = frozenset({scopes.READ_METADATA, scopes.MANAGE_KEYS, scopes.MANAGE_WEBHOOKS})
# The extra minute allows for clocks that differ, and saves rewriting the row for every token.
_REGISTER = """
    INSERT INTO memory_api.token_signers AS old
    VALUES (%s, %s, %s, memory_api.clock() + make_interval(secs => %s + 60))
    ON CONFLICT (public_key) DO UPDATE SET counts_until = excluded.counts_until
    WHERE old.counts_until < excluded.counts_until - interval '30 seconds'
"""


class _Claims(msgspec.Struct, array_like=True):
    id: str
    user_id: str
    scopes: list[str]
    team: str | None
    expires_at: float


def mint(
    key: str, user_id: str, granted: list[str], team: str | None, seconds: int
) -> tuple[str, datetime]:
    """The token, and when it expires, which is with its key at the latest."""
    signer = SigningKey(opaque_tokens.digest(f"user tokens of {key}"))
    public_key, key_id = bytes(signer.verify_key), api_keys.id_of(key)
    with database().transaction() as connection:
        key_hash = opaque_tokens.digest(key)
        held = api_keys.hold(connection, key_id, key_hash)
        connection.execute(_REGISTER, (public_key, key_id, key_hash, seconds))
    end = datetime.fromtimestamp(time.time() + seconds, UTC)
    end = min(end, held.expires_at or end).astimezone(UTC)
    claims = _Claims(secrets.token_hex(8), user_id, granted, team, end.timestamp())
    return PREFIX + base64url.encode(public_key + signer.sign(msgspec.json.encode(claims))), end


def identify(token: str) -> Caller:
    try:
        raw = base64url.decode(token.removeprefix(PREFIX))
        public_key, signed = raw[:_PUBLIC_KEY_BYTES], raw[_PUBLIC_KEY_BYTES:]
        claims = msgspec.json.decode(VerifyKey(public_key).verify(signed), type=_Claims)
    except (ValueError, CryptoError):
        raise Unauthenticated("user_token_malformed") from None
    if not time.time() < claims.expires_at:
        raise Unauthenticated("user_token_expired")
    key = api_keys.by_digest(public_key)
    usual = budgets.usual_limits()
    # Whoever has the key can sign any claims, so none of them may give more than the key has.
    return msgspec.structs.replace(
        key,
        scopes=scopes.allowed_by(claims.scopes) & key.scopes - NEVER_GIVEN,
        surfaces=Surface.REST | Surface.MCP,
        user_id=claims.user_id,
        team=key.team or claims.team,
        budget_key=f"{key.key_id}:{opaque_tokens.digest(claims.id).hex()[:16]}",
        budgets={policy: min(limit, usual[policy]) for policy, limit in key.budgets.items()},
        key_hash=None,
    )
