"""Maintenance on demand: rounds of it, until what was due is done or something fails."""

import time

from memory_api.admin.database import publish_outbox, relayer_fault
from memory_api.admin.step import OperatorError, Step
from memory_api.db.connection import Database
from memory_api.feed import recheck
from memory_api.maintenance.expiry import ExpirySweep
from memory_api.maintenance.run import COUNTS, HOUSEKEEPING, JOB_SHARE, chain_to_sweep, maintain

ROUND_SECONDS = 20

_ALL_DUE_NOW = """
    UPDATE memory_api.expiry_checks SET due_at = memory_api.clock(), rank = least(rank, 0)
    WHERE began_at IS NULL
"""
# A busy relayer always has newer work, which is left to the schedule.
_STILL_DUE = """
    SELECT count(*) FROM memory_api.expiry_checks
    WHERE due_at <= memory_api.clock() AND least(requested_at, began_at, due_at) <= %s::timestamptz
"""
_OWNER_ON_WALRUS = """
    SELECT (SELECT id FROM memory_api.owners WHERE address = %s AND EXISTS (
        SELECT FROM memory_api.feed
        WHERE owner_id = owners.id AND NOT superseded AND blob_id IS NOT NULL))
"""
_OWNER_COUNTS = ("OwnersChecked", "RowsResolved", "BlobsMissing", "SweepFailures")


def sweep(
    database: Database,
    everything: bool = False,
    due_by: str | None = None,
    so_far: dict[str, float] | None = None,
    owner: str | None = None,
) -> Step:
    if owner is not None:
        return _check_owner(database, owner, so_far)
    if everything:
        database.call(_ALL_DUE_NOW)
    started = time.monotonic()
    metrics = maintain(database, ROUND_SECONDS)
    due_by = due_by or database.call("SELECT routines.rfc3339(memory_api.clock())")

    may_be_cut_short = time.monotonic() - started > ROUND_SECONDS * JOB_SHARE
    busy = any(metrics[name] for name in (*HOUSEKEEPING, "BacklogPublished"))
    busy = busy or recheck.is_under_way(database)
    due = database.call(_STILL_DUE, due_by) if chain_to_sweep(database) else 0
    for name in COUNTS:
        metrics[name] += (so_far or {}).get(name, 0)
    if may_be_cut_short and (busy or due) and not metrics["SweepFailures"]:
        checked = int(metrics["OwnersChecked"])
        resume = {"due_by": due_by, "so_far": metrics}
        return Step({}, resume, "Checking owners", checked, checked + due)
    fault = relayer_fault(database)
    return Step(metrics | {"fault": fault, "skipped": None if fault else _skipped_expiry(database)})


def _check_owner(database: Database, owner: str, so_far: dict[str, float] | None) -> Step:
    """No other owner's check runs, so none can delay this one or make it fail."""
    if fault := relayer_fault(database):
        raise OperatorError(fault)
    if skipped := _skipped_expiry(database):
        raise OperatorError(f"Expiry dates were not looked up, because {skipped}")
    if so_far is None:
        publish_outbox(database)
    owner_id = database.call(_OWNER_ON_WALRUS, owner)
    source = chain_to_sweep(database)
    if owner_id is None or source is None:
        raise OperatorError(f"{owner} has no memories on Walrus, so there is no expiry to check.")
    if so_far is None:
        database.call("CALL routines.restart_expiry_check(%s)", owner_id)

    counts = ExpirySweep(database, source, time.monotonic() + ROUND_SECONDS).run_for(owner_id)
    metrics = {name: counts[name] + (so_far or {}).get(name, 0) for name in _OWNER_COUNTS}
    if counts["OwnersChecked"] or counts["SweepFailures"]:
        return Step(metrics | {"fault": None})
    return Step({}, {"owner": owner, "so_far": metrics}, "Checking the owner")


def _skipped_expiry(database: Database) -> str | None:
    """Why the relayer's memories were not looked up on chain. Agents' memories never are."""
    attachment = database.call("SELECT attachment FROM memory_api.state")
    if attachment == "copying":
        return "the copy is unfinished. Run `memory-api attach`."
    if attachment == "attached" and not chain_to_sweep(database):
        return (
            "chain settings are missing. Set SUI_NETWORK to mainnet or testnet, or else set"
            " SUI_GRAPHQL_URL, WALRUS_PACKAGE_ID and WALRUS_STAKING_ID."
        )
    return None
