"""One round of maintenance. A job that fails does not stop the others."""

import time
from collections import Counter
from collections.abc import Callable
from functools import partial

import psycopg

from memory_api import telemetry
from memory_api.chain.client import Chain, chain
from memory_api.db.connection import Database
from memory_api.maintenance.expiry import ExpirySweep
from memory_api.operations.step import Step

# Each statement does one batch and returns its size. These need no chain, so they run first.
HOUSEKEEPING = {
    "TombstonesPurged": "SELECT memory_api.purge_tombstones()",
    "LapsesPublished": "SELECT memory_api.publish_lapses()",
    "IdempotencyKeysPurged": "SELECT memory_api.purge_idempotency_keys()",
    "SandboxesPurged": "SELECT memory_api.purge_sandboxes()",
    "OAuthRowsPurged": "SELECT memory_api.purge_oauth()",
}
COUNTS = (
    *HOUSEKEEPING,
    "BacklogPublished",
    "OwnersChecked",
    "RowsResolved",
    "BlobsMissing",
    "SweepFailures",
)
# No job but the sweep may take more than this share of a round.
JOB_SHARE = 0.15
SWEEP_STEP_SECONDS = 20

_ALL_DUE_NOW = """
    UPDATE memory_api.expiry_checks SET due_at = memory_api.clock(), rank = least(rank, 0)
    WHERE began_at IS NULL
"""
_QUEUE = "SELECT memory_api.queue_expiry_checks()"
_DUE = "SELECT count(*) FROM memory_api.expiry_checks WHERE due_at <= memory_api.clock()"


def maintain(database: Database, seconds: float) -> dict[str, float]:
    """Work for about `seconds` at most, and return the round's metrics."""
    deadline = time.monotonic() + seconds
    counts = Counter(dict.fromkeys(COUNTS, 0))

    def attempt(name: str, job: Callable[[float], object], ends_at: float) -> None:
        try:
            job(ends_at)
        except psycopg.Error as error:
            counts["SweepFailures"] += 1
            telemetry.logger.error(f"{name} failed", extra={"error": telemetry.describe(error)})

    def repeat(name: str, statement: str, params: tuple[str, ...], ends_at: float) -> None:
        while time.monotonic() < ends_at and (done := database.call(statement, *params)):
            counts[name] += done

    ends_at = time.monotonic() + seconds * JOB_SHARE
    for owner in database.call("SELECT ARRAY(SELECT DISTINCT owner FROM memory_api.backlog)"):
        job = partial(repeat, "BacklogPublished", "SELECT memory_api.publish_backlog(%s)", (owner,))
        attempt("backlog", job, ends_at)
    for name, statement in HOUSEKEEPING.items():
        ends_at = min(time.monotonic() + seconds * JOB_SHARE, deadline)
        attempt(name, partial(repeat, name, statement, ()), ends_at)

    ages = {"OldestUnresolvedAge": 0.0, "OldestUncheckedAge": 0.0}
    if source := _chain_to_sweep(database):
        while time.monotonic() < deadline and database.call(_QUEUE):
            pass
        attempt(
            "sweep", lambda end: counts.update(ExpirySweep(database, source, end).run()), deadline
        )
        found = database.call("SELECT ARRAY[unresolved, unchecked] FROM memory_api.expiry_ages()")
        ages = dict(zip(ages, found, strict=True))
    return {**counts, **ages}


def sweep(
    database: Database, everything: bool = False, so_far: dict[str, float] | None = None
) -> Step:
    """The operator's round: it goes on in steps until nothing is due, or something fails."""
    if everything:
        database.call(_ALL_DUE_NOW)
    started = time.monotonic()
    metrics = maintain(database, SWEEP_STEP_SECONDS)
    cut_short = time.monotonic() - started > SWEEP_STEP_SECONDS * JOB_SHARE
    busy = any(metrics[name] for name in (*HOUSEKEEPING, "BacklogPublished"))
    due = database.call(_DUE) if _chain_to_sweep(database) else 0
    for name in COUNTS:
        metrics[name] += (so_far or {}).get(name, 0)
    if cut_short and (busy or due) and not metrics["SweepFailures"]:
        checked = int(metrics["OwnersChecked"])
        return Step({}, {"so_far": metrics}, "Checking owners", checked, checked + due)
    return Step(metrics)


def _chain_to_sweep(database: Database) -> Chain | None:
    source = chain()
    if source is None or not (
        source.deployment.walrus_package_id and source.deployment.walrus_staking_id
    ):
        return None
    # A copy in progress keeps original times, which the sweep's fresh stamps would replace.
    attached = database.call("SELECT attachment = 'attached' FROM memory_api.state")
    return source if attached else None
