"""Accounts as the chain showed them at most 30 s ago, kept in the process and in Redis."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from memory_api.auth import lookups
from memory_api.chain import accounts
from memory_api.chain.accounts import Account
from memory_api.chain.client import OLDEST_CHECKPOINT_SECONDS, Chain, chain
from memory_api.config.settings import settings
from memory_api.db import redis_store
from memory_api.errors import ChainUnavailable, TooManyLookups
from memory_api.process import Recent, once_per_process

FRESH_SECONDS = 30
# A refusal is checked again sooner, so that a key works moments after it is added.
REFUSAL_SECONDS = 2
# An old reading authenticates no one, but its keys are looked up outside the strangers' budget.
KNOWN_SECONDS = 7 * 86_400
CHAIN_SECONDS = 2.5

_keep_newer = redis_store.Script(Path(__file__).with_name("keep_newer_reading.lua"))


class Reading(msgspec.Struct, frozen=True):
    account: Account | None
    version: int
    # The start of the read, since a slow reply may describe any moment after it.
    started_at: float

    @property
    def age(self) -> float:
        return abs(time.time() - self.started_at)


class AccountCache:
    def __init__(self, source: Chain) -> None:
        self._chain = source
        self._prefix = f"chain:{source.deployment.package_id}"
        self._readings: Recent[Reading] = Recent()
        self._account_ids: Recent[str] = Recent()
        self._owners_without_account: Recent[float] = Recent()
        self._table_id: str | None = None

    def with_key(
        self, account_id: str, public_key: bytes, client: str, deadline: float
    ) -> Account | None:
        """The account, if it is active and lists the key. `client` is the caller's address."""

        def has_the_key(reading: Reading) -> bool:
            return reading.account is not None and reading.account.has_active_key(public_key)

        held = self._readings.get(account_id)
        # Nearly every request ends here.
        if held and held.age < FRESH_SECONDS and has_the_key(held):
            return held.account
        held = self._held(account_id, has_the_key)
        if held and self._settles(held, has_the_key):
            return held.account if has_the_key(held) else None
        if held and has_the_key(held):
            reading = self._read(account_id, deadline, held)
            return reading.account if has_the_key(reading) else None

        try:
            reading = self._look_up(account_id, client, deadline, has_the_key)
        except TooManyLookups:
            if held and held.age < FRESH_SECONDS:
                return None
            raise
        if has_the_key(reading):
            return reading.account
        lookups.note_miss(client)
        return None

    def of_owner(self, owner: str) -> Account | None:
        """The owner's account, active or not. For callers who have already proved who they are."""

        def active(reading: Reading) -> bool:
            return reading.account is not None and reading.account.active

        deadline = time.monotonic() + CHAIN_SECONDS
        account_id = self._account_id(owner, deadline)
        if account_id is None:
            return None
        reading = self._held(account_id, active)
        if reading is None or not self._settles(reading, active):
            reading = self._read(account_id, deadline, reading)
        return reading.account if reading.account and reading.account.owner == owner else None

    def _look_up(
        self, account_id: str, client: str, deadline: float, accepts: Callable[[Reading], bool]
    ) -> Reading:
        """For a key that may be made up, so within the budget that all such keys share."""

        def settled() -> Reading | None:
            reading = self._held(account_id, accepts)
            return reading if reading and self._settles(reading, accepts) else None

        ids = lookups.take_a_turn(account_id, client, deadline, lambda: settled() is not None)
        if ids == [account_id]:
            alone = self._read(account_id, deadline, None)
            if accepts(alone):
                lookups.spend(-1)
            return alone
        if ids:
            self._read_together(ids, deadline)
        if reading := settled():
            return reading
        raise ChainUnavailable("chain_reading_too_old")

    def _read_together(self, ids: Sequence[str], deadline: float) -> None:
        started_at, found = time.time(), {}
        if real := accounts.accounts_among(self._chain, ids, deadline):
            lookups.spend(1)
            found = accounts.read_accounts(self._chain, real, deadline)
        for each in ids:
            self._share(each, Reading(*found.get(each, (None, 0)), started_at))

    @staticmethod
    def _settles(reading: Reading, accepts: Callable[[Reading], bool]) -> bool:
        return reading.age < (FRESH_SECONDS if accepts(reading) else REFUSAL_SECONDS)

    def _held(self, account_id: str, accepts: Callable[[Reading], bool]) -> Reading | None:
        reading = self._readings.get(account_id)
        if reading and self._settles(reading, accepts):
            return reading
        shared = redis_store.command("GET", f"{self._prefix}:account:{account_id}")
        return self._adopt(account_id, shared) if shared else reading

    def _read(self, account_id: str, deadline: float, held: Reading | None) -> Reading:
        started_at = time.time()
        try:
            account, version = accounts.read_account(self._chain, account_id, deadline)
            shared = self._share(account_id, Reading(account, version, started_at))
            standing = self._adopt(account_id, shared)
            if standing.age >= FRESH_SECONDS:
                raise ChainUnavailable("chain_went_backwards")
        except ChainUnavailable:
            if held and held.age < FRESH_SECONDS + settings().chain_grace_secs:
                return held
            raise
        return standing

    def _share(self, account_id: str, reading: Reading) -> bytes:
        """A slow or lagging read must not undo a revocation that another has already seen."""
        standing: bytes = _keep_newer(
            [f"{self._prefix}:account:{account_id}"],
            [
                msgspec.json.encode(reading),
                KNOWN_SECONDS if reading.account else FRESH_SECONDS,
                OLDEST_CHECKPOINT_SECONDS + FRESH_SECONDS,
            ],
        )
        return standing

    def _adopt(self, account_id: str, encoded: bytes) -> Reading:
        reading = msgspec.json.decode(encoded, type=Reading)
        self._readings.put(account_id, reading)
        return reading

    def _account_id(self, owner: str, deadline: float) -> str | None:
        """The registry never changes an entry, so a hit holds for good."""
        if account_id := self._account_ids.get(owner):
            return account_id
        if time.time() - (self._owners_without_account.get(owner) or 0) < REFUSAL_SECONDS:
            return None
        key = f"{self._prefix}:owner:{owner}"
        if shared := redis_store.command("GET", key):
            account_id = str(shared.decode())
        else:
            self._table_id = self._table_id or accounts.read_registry_table(self._chain, deadline)
            account_id = accounts.read_account_id(self._chain, self._table_id, owner, deadline)
            if account_id is None:
                self._owners_without_account.put(owner, time.time())
                return None
            redis_store.command("SET", key, account_id, "EX", KNOWN_SECONDS)
        self._account_ids.put(owner, account_id)
        return account_id


@once_per_process
def account_cache() -> AccountCache | None:
    """None when no chain is configured."""
    source = chain()
    return AccountCache(source) if source else None


def account_of(owner: str) -> Account | None:
    accounts = account_cache()
    return accounts.of_owner(owner) if accounts else None
