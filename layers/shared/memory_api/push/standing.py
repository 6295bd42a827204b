"""Whether the credential that began a watch would still be let in. It is asked before each signal.

What is kept of a credential cannot be presented as one.
"""

import time

import msgspec

from memory_api.auth import api_keys, opaque_tokens, owner_tokens, scopes, spaces
from memory_api.auth.account_cache import CHAIN_SECONDS, account_cache
from memory_api.auth.caller import Caller
from memory_api.errors import Forbidden, Unauthenticated


class Signer(msgspec.Struct, tag=True):
    account_id: str
    public_key: str


class Token(msgspec.Struct, tag=True):
    payload: str
    digest: bytes


Credential = Signer | Token


def kept_of(caller: Caller, token: str | None) -> Credential | None:
    """None for an API key, whose hash is enough."""
    if caller.nonce and caller.account:
        return Signer(caller.account.id, caller.nonce.signer)
    if token and not caller.key_hash:
        return Token(token.partition(".")[0], opaque_tokens.digest(token))
    return None


def may_read(owner: str, key_hash: bytes | None, credential: Credential | None) -> bool:
    try:
        match credential:
            case Signer(account_id, public_key):
                accounts, deadline = account_cache(), time.monotonic() + CHAIN_SECONDS
                key = bytes.fromhex(public_key)
                return bool(accounts and accounts.with_key(account_id, key, "notifier", deadline))
            case Token(payload, digest):
                tokens = owner_tokens.spellings(payload)
                return any(
                    owner_tokens.identify(token)
                    for token in tokens
                    if opaque_tokens.digest(token) == digest
                )
        return bool(key_hash and spaces.readable_feed(api_keys.by_digest(key_hash), owner))
    except (Unauthenticated, Forbidden):
        return False


def may_have_webhooks(owner: str, key_hash: bytes | None) -> bool:
    """An operator's webhook has no key."""
    if key_hash is None:
        return True
    try:
        caller = api_keys.by_digest(key_hash)
    except Unauthenticated:
        return False
    return spaces.may(caller, scopes.MANAGE_WEBHOOKS, None if owner == caller.owner else owner)
