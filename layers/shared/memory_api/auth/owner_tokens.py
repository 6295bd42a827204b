"""Short-lived bearer tokens for one owner, in the relayer's format, so each accepts the other's."""

import hmac
import time
import uuid

import msgspec

from memory_api.auth.account_cache import account_of
from memory_api.auth.caller import Caller, Surface
from memory_api.auth.scopes import READ_METADATA
from memory_api.config import secrets
from memory_api.errors import Forbidden, Unauthenticated
from memory_api_common import base64url
from memory_api_common.addresses import parse_address

AUDIENCE = "memwal"
LONGEST_LIFE_SECONDS = 86_400

_SCOPES = frozenset({READ_METADATA})


class Claims(msgspec.Struct):
    subject: str
    owner_address: str
    audience: str
    issued_at: int
    expires_at: int
    nonce: str
    permissions: list[str]


def mint(owner: str, secret: bytes, seconds: int) -> tuple[str, Claims]:
    now = int(time.time())
    expires_at = now + min(seconds, LONGEST_LIFE_SECONDS)
    claims = Claims("console", owner, AUDIENCE, now, expires_at, str(uuid.uuid4()), [READ_METADATA])
    payload = base64url.encode(msgspec.json.encode(claims))
    return f"{payload}.{_signature(payload, secret)}", claims


def verify(token: str) -> Claims:
    """The claims of a token that we or the relayer signed, with its owner in standard spelling."""
    payload, _, signature = token.partition(".")
    if not token.isascii() or not any(
        hmac.compare_digest(signature, _signature(payload, secret))
        for secret in secrets.owner_token_secrets()
    ):
        raise Unauthenticated("token_signature_mismatch")
    try:
        claims = msgspec.json.decode(base64url.decode(payload), type=Claims)
    except (ValueError, RecursionError):
        raise Unauthenticated("token_malformed") from None
    if claims.audience != AUDIENCE:
        raise Unauthenticated("token_audience_wrong")
    if claims.expires_at <= time.time():
        raise Unauthenticated("token_expired")
    if (owner := parse_address(claims.owner_address)) is None:
        raise Unauthenticated("token_malformed")
    claims.owner_address = owner
    return claims


def identify(token: str) -> Caller:
    claims = verify(token)
    if READ_METADATA not in claims.permissions:
        raise Forbidden(f"the token lacks {READ_METADATA}", code="insufficient_scope")
    owner = claims.owner_address
    account = account_of(owner)
    if account is None or not account.active:
        raise Unauthenticated("owner_has_no_active_account")
    return Caller(owner, _SCOPES, Surface.READ_API, f"ownertoken:{owner}", account)


def spellings(payload: str) -> list[str]:
    """The tokens with this payload that today's secrets would accept."""
    return [f"{payload}.{_signature(payload, each)}" for each in secrets.owner_token_secrets()]


def _signature(payload: str, secret: bytes) -> str:
    return base64url.encode(hmac.digest(secret, payload.encode(), "sha256"))
