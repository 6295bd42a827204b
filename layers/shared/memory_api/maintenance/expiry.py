"""Finds each memory's expiry on chain: one listing of blobs serves all of an owner's rows."""

import logging
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import LiteralString, NamedTuple

import psycopg

from memory_api import telemetry
from memory_api.chain import walrus
from memory_api.chain.client import Chain
from memory_api.chain.deployment import PUBLIC_NETWORKS
from memory_api.config.settings import settings
from memory_api.db.connection import BACKGROUND_SECONDS, Database
from memory_api.errors import ChainUnavailable

WORKERS = 8
# A turn is short, so that a huge owner cannot keep the others waiting.
PAGES_PER_TURN = 20
TURN_SECONDS = 30
REQUEST_SECONDS = 10
# The chain is then down or throttling, and asking on would hurt authentication, which shares it.
MOST_FAILURES_IN_A_ROW = 5
# Sui's public endpoints are thought to allow about three a second.
PUBLIC_REQUESTS_PER_SECOND = 2
PRIVATE_REQUESTS_PER_SECOND = 50


class Turn(NamedTuple):
    owner_id: int
    address: str
    number: int
    chain_cursor: str | None
    listed: bool


class _Pace:
    """Spaces the workers' requests evenly."""

    def __init__(self, per_second: float) -> None:
        self._gap = 1 / per_second
        self._next = 0.0
        self._lock = threading.Lock()

    def wait(self, deadline: float) -> bool:
        """Wait for a slot. False if there is none before the deadline."""
        with self._lock:
            slot = max(self._next, time.monotonic())
            if slot >= deadline:
                return False
            self._next = slot + self._gap
        time.sleep(max(slot - time.monotonic(), 0))
        return True


class ExpirySweep:
    def __init__(self, database: Database, chain: Chain, deadline: float) -> None:
        self._database = database
        self._chain = chain
        self._deadline = deadline
        self._pace = _Pace(_requests_per_second(chain))
        self._failures_in_a_row = 0
        self._out_of_slots = False

    def run(self) -> Counter[str]:
        """Check the owners who are due."""
        self._database.call("CALL routines.hasten_expiry_checks()")
        if not self._database.call(
            "SELECT min(due_at) <= memory_api.clock() FROM memory_api.expiry_checks"
        ):
            return Counter()
        if (clock := self._read_clock()) is None:
            return Counter(SweepFailures=1)
        with ThreadPoolExecutor(WORKERS, "sweep") as workers:
            return sum(workers.map(self._work, [clock] * WORKERS), Counter())

    def run_for(self, owner_id: int) -> Counter[str]:
        """Give one owner every turn, until its check ends or fails, or time is up."""
        if (clock := self._read_clock()) is None:
            return Counter(SweepFailures=1)
        counts: Counter[str] = Counter()
        while turn := self._claim("SELECT * FROM routines.seize_expiry_check(%s)", owner_id):
            self._attempt(turn, clock, counts)
            if counts["OwnersChecked"] or counts["SweepFailures"]:
                break
        return counts

    def _read_clock(self) -> walrus.Clock | None:
        try:
            return walrus.read_clock(self._chain, self._request_deadline())
        except ChainUnavailable as outage:
            telemetry.log("Walrus clock not read", {"reason": outage.reason}, logging.WARNING)
            return None

    def _work(self, clock: walrus.Clock) -> Counter[str]:
        counts: Counter[str] = Counter()
        while turn := self._claim("SELECT * FROM routines.claim_expiry_check()"):
            self._attempt(turn, clock, counts)
        return counts

    def _claim(self, statement: LiteralString, *params: object) -> Turn | None:
        if (
            time.monotonic() >= self._deadline
            or self._out_of_slots
            or self._failures_in_a_row >= MOST_FAILURES_IN_A_ROW
        ):
            return None
        with self._database.connection(BACKGROUND_SECONDS) as connection:
            row = connection.execute(statement, params).fetchone()
        return Turn(*row) if row else None

    def _attempt(self, turn: Turn, clock: walrus.Clock, counts: Counter[str]) -> None:
        try:
            self._take(turn, clock, counts)
        except (ChainUnavailable, psycopg.errors.LockNotAvailable) as error:
            counts["SweepFailures"] += 1
            self._failures_in_a_row += 1
            reason = error.reason if isinstance(error, ChainUnavailable) else "owner_locked"
            fields = {"owner": turn.address, "reason": reason}
            telemetry.log("expiry check put off", fields, logging.WARNING)
            self._end(turn, failed=True)

    def _take(self, turn: Turn, clock: walrus.Clock, counts: Counter[str]) -> None:
        ends_at = min(time.monotonic() + TURN_SECONDS, self._deadline)
        mine = (turn.owner_id, turn.number)
        if turn.listed or self._list(turn, ends_at):
            while time.monotonic() < ends_at:
                apply = "SELECT routines.apply_listing(%s, %s, %s, %s, %s)"
                if (resolved := self._database.call(apply, *mine, *clock)) is None:
                    finish = "SELECT routines.finish_expiry_check(%s, %s)"
                    counts.update(BlobsMissing=self._database.call(finish, *mine), OwnersChecked=1)
                    return
                counts["RowsResolved"] += resolved
        self._end(turn, failed=False)

    def _list(self, turn: Turn, ends_at: float) -> bool:
        """List some more of the owner's blobs, and say whether the listing is now whole."""
        end_epochs: dict[str, int] = {}
        cursor, pages = turn.chain_cursor, 0
        try:
            while pages < PAGES_PER_TURN and (cursor or not pages):
                if not self._pace.wait(ends_at):
                    self._out_of_slots = ends_at == self._deadline
                    break
                page = walrus.read_blobs(
                    self._chain, turn.address, cursor, self._request_deadline()
                )
                self._failures_in_a_row = 0
                for blob_id, end_epoch in page.end_epochs.items():
                    end_epochs[blob_id] = max(end_epoch, end_epochs.get(blob_id, 0))
                cursor, pages = page.next_cursor, pages + 1
        finally:
            if pages:
                save = "CALL routines.save_listing(%s, %s, %b, %b::integer[], %s)"
                found = (list(end_epochs), list(end_epochs.values()))
                self._database.call(save, turn.owner_id, turn.number, *found, cursor)
        return pages > 0 and cursor is None

    def _end(self, turn: Turn, failed: bool) -> None:
        self._database.call(
            "CALL routines.end_expiry_turn(%s, %s, %s)", turn.owner_id, turn.number, failed
        )

    def _request_deadline(self) -> float:
        # A request that starts just before the run's deadline still gets a fair second.
        return min(time.monotonic() + REQUEST_SECONDS, self._deadline + 1)


def _requests_per_second(chain: Chain) -> float:
    is_public = any(chain.deployment.url == network["url"] for network in PUBLIC_NETWORKS.values())
    default = PUBLIC_REQUESTS_PER_SECOND if is_public else PRIVATE_REQUESTS_PER_SECOND
    return settings().sweep_chain_requests_per_second or default
