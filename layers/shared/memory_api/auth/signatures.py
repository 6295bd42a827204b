"""Requests signed with an Ed25519 delegate key."""

import re
import time
import uuid

from nacl.bindings import crypto_sign_open
from nacl.exceptions import BadSignatureError

from memory_api.auth import delegate_keys
from memory_api.auth.caller import Caller, Surface
from memory_api.auth.scopes import READ_METADATA
from memory_api.errors import SignatureRefused, StaleTimestamp, UpgradeRequired
from memory_api.limits.nonces import Nonce
from memory_api.web.messages import Request
from memory_api_common.addresses import parse_address
from memory_api_common.signing import canonical_string

CLOCK_DRIFT_SECONDS = 300
# A timestamp from the future passes for twice the drift; the rest allows for servers' clocks.
NONCE_SECONDS = 3 * CLOCK_DRIFT_SECONDS
MOST_BODY_BYTES = 2 * 1024 * 1024

_SCOPES = frozenset({READ_METADATA})
_SURFACES = Surface.READ_API | Surface.ACCOUNT
_TIMESTAMP = re.compile(r"[+-]?[0-9]{1,19}")


def identify(request: Request) -> Caller:
    headers = request.headers
    try:
        timestamp = headers["x-timestamp"]
        key_text, signature_text = headers["x-public-key"], headers["x-signature"]
    except KeyError:
        raise SignatureRefused("signing_headers_missing") from None
    if (nonce_text := headers.get("x-nonce")) is None:
        raise UpgradeRequired("x-nonce is required")

    nonce = _nonce(nonce_text)
    if not _TIMESTAMP.fullmatch(timestamp):
        raise SignatureRefused("timestamp_malformed")
    if abs(int(time.time()) - int(timestamp)) > CLOCK_DRIFT_SECONDS:
        raise StaleTimestamp("timestamp_out_of_bounds")
    public_key = _hex_bytes(key_text, 32, "public_key_malformed")
    signature = _hex_bytes(signature_text, 64, "signature_malformed")

    account_text = headers.get("x-account-id", "")
    body = request.body(MOST_BODY_BYTES)
    for target in _targets(request):
        text = canonical_string(timestamp, request.method, target, body, nonce_text, account_text)
        if _verifies(public_key, signature, text):
            break
    else:
        raise SignatureRefused("signature_mismatch")

    named = parse_address(account_text) if account_text else None
    if account_text and named is None:
        raise SignatureRefused("account_id_malformed")
    account = delegate_keys.resolve(public_key, named, request.client_address)
    key = public_key.hex()
    once = Nonce(key, nonce, int(timestamp), NONCE_SECONDS)
    return Caller(account.owner, _SCOPES, _SURFACES, key, account, once)


def _targets(request: Request) -> tuple[str, ...]:
    # The gateway cannot tell `/path?` from `/path`.
    if request.query_string:
        return (f"{request.path}?{request.query_string}",)
    return (request.path, f"{request.path}?")


def _verifies(public_key: bytes, signature: bytes, text: str) -> bool:
    try:
        crypto_sign_open(signature + text.encode(errors="surrogatepass"), public_key)
    except BadSignatureError:
        return False
    return True


def _nonce(text: str) -> str:
    try:
        return uuid.UUID(text).hex
    except ValueError:
        raise SignatureRefused("nonce_malformed") from None


def _hex_bytes(text: str, length: int, reason: str) -> bytes:
    try:
        value = bytes.fromhex(text.lower().removeprefix("0x"))
    except ValueError:
        raise SignatureRefused(reason) from None
    if len(value) != length:
        raise SignatureRefused(reason)
    return value
