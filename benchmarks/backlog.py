"""Publishing: a large backlog, and single changes while an old snapshot is open."""

import statistics
import time
from functools import partial

import psutil
import psycopg

from benchmarks import harness, reads, writes
from memory_api.db.connection import database

SIZES = (100_000, 1_000_000)
WRITES_UNDER_A_SNAPSHOT = 8000


def private_megabytes():
    """Of the backend that publishes. Shared buffers are left out."""
    memory = psutil.Process(database().call("SELECT pg_backend_pid()")).memory_info()
    return (memory.rss - memory.shared) / 2**20


def one_backlog(rows):
    with harness.stack() as stack:
        maintained, read = stack.new_user(), stack.new_user()
        harness.add_rows(stack.db, [maintained.owner], rows)
        stack.db.execute("CHECKPOINT")
        by_maintenance = rows / harness.seconds(stack.publish)
        megabytes = private_megabytes()

        harness.add_rows(stack.db, [read.owner], rows)
        stack.db.execute("CHECKPOINT")
        page, times = {"has_more": True, "next_cursor": None}, []
        while page["has_more"]:
            target = read.path("namespaces", updated_after=page["next_cursor"])
            started = time.perf_counter()
            page = reads.page(reads.invoke, harness.signed_event(read, target))
            times.append(time.perf_counter() - started)
        assert sum(namespace["memory_count"] for namespace in page["namespaces"]) == rows
    return f"{rows:,}", by_maintenance, megabytes, rows / sum(times), len(times), max(times)


def under_an_old_snapshot():
    with harness.stack() as stack, psycopg.connect(stack.env["DATABASE_URL"]) as dump:
        user, cursor = stack.new_user(), None
        dump.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        dump.execute("SELECT FROM vector_entries")

        def poll():
            nonlocal cursor
            event = harness.signed_event(user, user.path(updated_after=cursor))
            started = time.perf_counter()
            cursor = reads.page(reads.invoke, event)["next_cursor"]
            return time.perf_counter() - started

        write = partial(writes.store, stack.db, user.owner)
        samples = [(harness.seconds(write), poll(), poll()) for _ in range(WRITES_UNDER_A_SNAPSHOT)]
    names = ("A write", "The poll that publishes it", "A poll that finds nothing")
    for name, times in zip(names, zip(*samples, strict=True), strict=True):
        first, last = (1000 * statistics.median(part) for part in (times[:500], times[-500:]))
        yield name, first, last, last / first


def main():
    header = (
        "Rows",
        "By maintenance, a second",
        "Its backend, MB",
        "By a reader, a second",
        "Requests",
        "Slowest, s",
    )
    harness.print_table("One owner's backlog", header, [one_backlog(rows) for rows in SIZES])
    header = ("Work", "First 500, ms", "Last 500, ms", "Ratio")
    title = f"{WRITES_UNDER_A_SNAPSHOT:,} writes under an old snapshot"
    harness.print_table(title, header, list(under_an_old_snapshot()))


if __name__ == "__main__":
    main()
