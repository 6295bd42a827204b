"""Which account a verified key speaks for. The cache only suggests one: the chain decides."""

import time

from memory_api.auth.account_cache import CHAIN_SECONDS, FRESH_SECONDS, account_cache
from memory_api.chain.accounts import Account
from memory_api.config.settings import settings
from memory_api.db import redis_store
from memory_api.errors import SignatureRefused
from memory_api.process import Recent, once_per_process

CACHE_SECONDS = 86_400


@once_per_process
def _recent() -> Recent[tuple[str, float]]:
    """Each key's account, and until when Redis need not be asked or told again."""
    return Recent()


def resolve(public_key: bytes, named_account: str | None, client: str) -> Account:
    accounts = account_cache()
    if accounts is None:
        raise SignatureRefused("no_chain_configured")
    cache_key = f"delegate:{public_key.hex()}"
    entry = _recent().get(cache_key)
    recent = entry[0] if entry and time.time() < entry[1] else None

    deadline = time.monotonic() + CHAIN_SECONDS
    account = None
    if named_account:
        account = accounts.with_key(named_account, public_key, client, deadline)
    else:
        if cached := recent or (redis_store.command("GET", cache_key) or b"").decode():
            account = accounts.with_key(cached, public_key, client, deadline)
            if account is None:
                redis_store.command("DEL", cache_key)
                _recent().put(cache_key, (cached, 0))
        if account is None and (default := settings().memwal_account_id):
            account = accounts.with_key(default, public_key, client, deadline)
    if account is None:
        raise SignatureRefused("key_not_in_an_active_account")

    if account.id != recent:
        redis_store.command("SET", cache_key, account.id, "EX", CACHE_SECONDS)
        _recent().put(cache_key, (account.id, time.time() + FRESH_SECONDS))
    return account
