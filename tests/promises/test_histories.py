"""Complete, Fresh, Once, No needless resync and Exact totals, over random histories."""

import os

import pytest

from memory_api.feed import pages
from tests.promises.history import History
from tests.promises.sabotage import break_python, break_sql
from tests.promises.verdict import caught
from tests.support.marks import seeds

STEPS = 1200
SEEDS = seeds(1, int(os.environ.get("HISTORIES", "2")))


@pytest.mark.parametrize("seed", SEEDS)
def test_every_replica_ends_equal_to_the_database(service, seed):
    counts = History(service, seed).run(STEPS)

    for exercised in (
        "writes",
        "agents' writes",
        "rollbacks",
        "walks checked for Fresh",
        "rows",
        "looks",
        "RowsResolved",
    ):
        assert counts[exercised], counts
    assert counts["requests retried"] <= counts["pages"] / 100, counts


# fmt: off
BREAKS = {
    "a late commit keeps its own time": (
        "Complete", "next_stamp", "greatest(changed_at, last_stamp + interval '1 microsecond')",
        "changed_at"),
    "a move tells only the new owner": (
        "Complete", "note_changes", "UNION SELECT owner, id FROM old_rows", ""),
    "a truncation is not noted": (
        "Complete", "recheck_after_truncation", "IF FOUND THEN", "IF false THEN"),
    "reads do not publish": (
        "Fresh", "owner_feed", "WHEN NOT caught_up AND", "WHEN false AND"),
    "the mark passes a running transaction": (
        "Fresh", "move_mark", " - routines.running_transactions(snapshot)", ""),
    "a purge is never reported": (
        "Complete", pages._Walk.has_missed_deletions, "synced_at = ", "return False; _ = "),
    "a walk has no boundary": (
        "Once", "read_memories", "least(boundary, page.last_stamp)", "page.last_stamp"),
    "every write is published": (
        "Once", "publish", "differs OR status_turned", "differs OR namespace IS NOT NULL"),
    "a cursor is as old as its row": (
        "No needless resync", pages._Walk.has_missed_deletions, "synced_at <",
        "self.position.stamp <"),
    "tombstones are purged early": (
        "No needless resync", "retention", "720 hours", "240 hours"),
    "a replaced memory's bytes stay counted": (
        "Exact totals", "publish", "-old_size::numeric", "0"),
}
# fmt: on


@pytest.mark.slow
@pytest.mark.parametrize("name", BREAKS)
def test_a_history_catches_a_broken_feed(service, monkeypatch, name):
    promise, where, old, new = BREAKS[name]
    if isinstance(where, str):
        break_sql(service, where, old, new)
    else:
        break_python(monkeypatch, where, old, new)

    route = "namespaces" if promise == "Exact totals" else "memories"
    with caught(promise):
        History(service, 0, [route], check_fresh=promise == "Fresh").run(10 * STEPS)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("routine", "old", "new"),
    [
        ("catch_up", "(owner_address, false)", "(owner_address, true)"),
        ("summary", " AND memory_count > 0", ""),
        ("shelves_in_reach", "ends >= start", "begins >= start"),
    ],
)
def test_a_history_catches_broken_browsing(service, routine, old, new):
    break_sql(service, routine, old, new)
    with caught("Fresh"):
        History(service, 0, ["browse"]).run(10 * STEPS)
