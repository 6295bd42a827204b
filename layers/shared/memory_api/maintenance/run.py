"""One round of maintenance. A job that fails does not stop the others."""

import logging
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import psycopg

from memory_api import telemetry
from memory_api.chain.client import Chain, chain
from memory_api.db import stored_routines
from memory_api.db.connection import Database
from memory_api.feed import obstacles, outbox, recheck
from memory_api.maintenance import spot_checks
from memory_api.maintenance.expiry import ExpirySweep

# Each statement does one batch and returns its size. These need no chain, so they run first.
_JOBS = (
    ("TombstonesPurged", "SELECT routines.purge_tombstones()"),
    ("NamespacesPurged", "SELECT routines.purge_namespaces()"),
    # Apart, so that agents' lapses do not wait for the relayer's table.
    ("LapsesPublished", "SELECT routines.publish_lapses(on_walrus => false)"),
    ("LapsesPublished", "SELECT routines.publish_lapses(on_walrus => true)"),
    ("IdempotencyKeysPurged", "SELECT routines.purge_idempotency_keys()"),
    ("AuditEntriesPurged", "SELECT routines.purge_audit()"),
    ("SandboxesPurged", "SELECT routines.purge_sandboxes()"),
    ("OAuthRowsPurged", "SELECT routines.purge_oauth()"),
    ("SocketsPurged", "SELECT routines.purge_sockets()"),
)
HOUSEKEEPING = tuple(dict(_JOBS))
COUNTS = (
    *HOUSEKEEPING,
    "BacklogPublished",
    "OwnersChecked",
    "RowsResolved",
    "BlobsMissing",
    "OwnersVerified",
    "FeedDifferences",
    "SweepFailures",
)
# The most of a round that a job may take. The sweep has whatever is left.
JOB_SHARE = 0.15
RECHECK_SHARE = 0.5
# How often, and how far apart, a round looks for a moment when a relayer's table has no writer.
LOCK_TRIES, LOCK_PAUSE_SECONDS = 20, 0.05

_CHECK_LINK = "SELECT routines.check_relayer()"
_QUEUE = "SELECT routines.queue_expiry_checks()"
_OUTBOX = """
    SELECT ARRAY[count(*), coalesce(date_part('epoch', memory_api.clock() - min(written_at)), 0)]
    FROM memory_api.outbox
"""
_FOLLOWING = """
    SELECT EXISTS (SELECT FROM memory_api.state WHERE attachment = 'attached')
       AND NOT EXISTS (SELECT FROM routines.relayer_faults())
"""


def maintain(database: Database, seconds: float) -> dict[str, float]:
    """Work for about `seconds` at most, and return the round's metrics."""
    deadline = time.monotonic() + seconds
    counts = Counter(dict.fromkeys(COUNTS, 0))
    ages = {"OldestUnresolvedAge": 0.0, "OldestUncheckedAge": 0.0}

    def attempt(name: str, job: Callable[[float], object], ends_at: float) -> None:
        try:
            job(ends_at)
        except psycopg.Error as error:
            counts["SweepFailures"] += 1
            telemetry.log(f"{name} failed", {"error": telemetry.describe(error)})

    def repeat(name: str, statement: str, ends_at: float) -> None:
        while time.monotonic() < ends_at and (done := database.call(statement)):
            counts[name] += done

    def publish(work: Callable[[Database, float], outbox.Outcome], ends_at: float) -> None:
        cleared, failures, _ = work(database, ends_at)
        counts.update(BacklogPublished=cleared, SweepFailures=failures)

    def verify_some(ends_at: float) -> None:
        # The relayer is changing its table. That is no failure, and a later round looks again.
        with suppress(psycopg.errors.LockNotAvailable):
            counts.update(spot_checks.verify_some(database, ends_at))

    # Any write to a table that is still being loaded could fail the restore.
    if database.call(_CHECK_LINK) == obstacles.RESTORE_UNFINISHED:
        return {**counts, **ages, "FeedBroken": _reported(obstacles.RESTORE_UNFINISHED)}
    attempt("release", lambda _: stored_routines.note_serving(database), deadline)
    attempt("link", lambda _: _tend_link(database), deadline)
    attempt(
        "publishing", partial(publish, outbox.publish_all), time.monotonic() + seconds * JOB_SHARE
    )
    outbox_levels = dict(zip(("OutboxDepth", "OutboxAge"), database.call(_OUTBOX), strict=True))
    attempt("recheck", partial(publish, recheck.go_on), time.monotonic() + seconds * RECHECK_SHARE)
    for name, statement in _JOBS:
        ends_at = min(time.monotonic() + seconds * JOB_SHARE, deadline)
        attempt(name, partial(repeat, name, statement), ends_at)
    attempt("verifying", verify_some, min(time.monotonic() + seconds * JOB_SHARE, deadline))

    if source := chain_to_sweep(database):
        while time.monotonic() < deadline and database.call(_QUEUE):
            pass
        attempt(
            "sweep", lambda end: counts.update(ExpirySweep(database, source, end).run()), deadline
        )
        found = database.call("SELECT ARRAY[unresolved, unchecked] FROM routines.expiry_ages()")
        ages = dict(zip(ages, found, strict=True))
    ages["SignalLag"] = database.call("SELECT routines.signal_lag()")
    return {**counts, **ages, **outbox_levels, "FeedBroken": _reported(database.call(_CHECK_LINK))}


def _tend_link(database: Database) -> None:
    for _ in range(LOCK_TRIES):
        if database.call("SELECT routines.tend_link()"):
            break
        time.sleep(LOCK_PAUSE_SECONDS)
    database.call(_CHECK_LINK)


def _reported(fault: str | None) -> int:
    if fault:
        telemetry.log(obstacles.explain(fault), {"reason": fault}, logging.ERROR)
    return int(fault is not None)


def chain_to_sweep(database: Database) -> Chain | None:
    source = chain()
    if source is None or not (
        source.deployment.walrus_package_id and source.deployment.walrus_staking_id
    ):
        return None
    # A copy in progress keeps original times, which the sweep's fresh stamps would replace.
    return source if database.call(_FOLLOWING) else None
