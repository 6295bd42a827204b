"""Complete, Once, No needless resync and Exact totals, over random histories."""

import os

import pytest

from memory_api.feed import pages, reading
from tests.promises.history import History
from tests.promises.sabotage import break_python, break_sql
from tests.promises.verdict import caught

STEPS = 1200
SEEDS = range(int(os.environ.get("HISTORIES", "2")))


@pytest.mark.parametrize("seed", SEEDS)
def test_every_replica_ends_equal_to_the_database(service, seed):
    counts = History(service, seed).run(STEPS)

    for exercised in ("writes", "agents' writes", "rollbacks", "backlogs", "rows", "RowsResolved"):
        assert counts[exercised], counts
    assert counts["requests retried"] <= counts["pages"] / 100, counts


@pytest.mark.slow
def test_no_walk_ends_while_part_of_a_large_backlog_is_unpublished(service, user):
    writer = service.writer()
    writer.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
    user.store_many(10_001, db=writer)
    writer.commit()

    # On a slow machine, a read runs out of time for the backlog and says so.
    while (first := user.get(user.path("namespaces"))).status_code == 503:
        assert service.refusal == "backlog_unfinished"

    assert first.json()["namespaces"][0]["memory_count"] == 10_001


# fmt: off
BREAKS = {
    "stamps from the transaction's start": (
        "Complete", "next_stamp", "greatest(moment, last_stamp + interval '1 microsecond')",
        "now() + (moment - clock_timestamp())"),
    "a move tells only the new owner": (
        "Complete", "note_changes", "UNION SELECT owner, id FROM old_rows", ""),
    "a writer who times out leaves no backlog": (
        "Complete", "publish_notes", "SELECT * FROM taken;", "SELECT * FROM taken WHERE false;"),
    "reads ignore the backlog": (
        "Complete", reading._read, "if backlogged and", "if False and"),
    "a purge is never reported": (
        "Complete", pages._Walk.has_missed_deletions, "if cursor is None or", "if True or"),
    "a walk has no boundary": (
        "Once", "memories_page", "least(boundary, page.last_stamp)", "page.last_stamp"),
    "every write is published": (
        "Once", "publish", "differs OR turned", "differs OR turned OR namespace IS NOT NULL"),
    "a cursor is as old as its row": (
        "No needless resync", pages._Walk.has_missed_deletions, "cursor.synced_at <",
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
        History(service, 0, [route]).run(10 * STEPS)
