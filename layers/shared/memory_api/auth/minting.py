"""Who may be given an owner token: a console with the service credential, within three budgets."""

import hmac
import re

import msgspec

from memory_api.auth import owner_tokens
from memory_api.auth.account_cache import account_of
from memory_api.auth.owner_tokens import Claims
from memory_api.auth.scopes import READ_METADATA
from memory_api.config import secrets
from memory_api.config.settings import settings
from memory_api.errors import ApiError, BadRequest, Forbidden, Unauthenticated, Unavailable
from memory_api.limits import budgets, limiter
from memory_api.web.json_body import json_body
from memory_api.web.messages import Request

# All 64 digits: a shorter one is more likely cut off than meant.
_OWNER = re.compile(r"(?:0x)?([0-9a-f]{64})")


class _TokenRequest(msgspec.Struct):
    owner: str
    permissions: list[str] | None = None
    scope: str | None = None


def mint_for(request: Request) -> tuple[str, Claims]:
    # Each check that passes adds a budget. All are charged at once, even if a later check fails.
    owed = budgets.minting_by_ip(request.client_address)
    try:
        owed += budgets.minting_by_credential(_service_credential(request))
        owner = _requested_owner(request)
        signing_secrets = secrets.owner_token_secrets()
        if not signing_secrets:
            raise Unavailable("owner tokens are not configured on this deployment")
    except ApiError:
        limiter.meter(request, owed)
        raise
    limiter.meter(request, owed + budgets.minting_by_owner(owner))

    request.log["owner"] = owner
    account = account_of(owner)
    if account is None:
        raise BadRequest("owner has no MemWalAccount")
    if not account.active:
        raise Forbidden("MemWalAccount has been deactivated")
    return owner_tokens.mint(owner, signing_secrets[0], settings().owner_token_ttl_secs)


def _service_credential(request: Request) -> bytes:
    presented = request.headers.get("x-service-credential", "").encode(errors="surrogatepass")
    if not any(hmac.compare_digest(presented, known) for known in secrets.service_credentials()):
        raise Unauthenticated("service_credential_mismatch")
    return presented


def _requested_owner(request: Request) -> str:
    asked = json_body(request, _TokenRequest)
    match = _OWNER.fullmatch(asked.owner.strip().lower())
    if match is None:
        raise BadRequest("owner must be a 0x-prefixed 32-byte Sui address (66 characters)")
    if asked.permissions not in (None, [READ_METADATA]) or asked.scope not in (None, READ_METADATA):
        raise BadRequest(f"Phase 1 only grants {READ_METADATA}")
    return f"0x{match[1]}"
