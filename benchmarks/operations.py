"""Attaching to a database that is being written, and draining the expiry sweep's backlog."""

import math
import os
import random
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psutil

from benchmarks import harness, reads, writes
from memory_api.admin import run_to_end
from memory_api.chain.deployment import deployment
from memory_api.db.connection import connect, database
from memory_api.feed import recheck
from memory_api_cli.local import http
from memory_api_cli.local.chain import LocalChain
from memory_api_cli.local.ledger import Blob
from memory_api_cli.server.application import LambdaContext, handler_of
from memory_api_cli.state import adopt_settings
from memory_api_common.addresses import random_address
from tests.support.chain import FaultyChain

OWNERS = 1000
LAMBDA_SECONDS = 120


def command(stack, name):
    """Run an operator command, and return its seconds and peak megabytes."""
    words = [sys.executable, "-m", "memory_api_cli", name, "--state-dir", stack.folder]
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(words, stdout=subprocess.DEVNULL, env=os.environ)
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.1)
    assert process.returncode == 0
    return time.perf_counter() - started, peak / 2**20


def attach(rows):
    owners = [random_address() for _ in range(OWNERS)]
    with harness.stack() as stack, connect(stack.env["DATABASE_URL"]) as relayer:
        run_to_end(database(), "detach", {"for_good": True})
        harness.add_rows(stack.db, owners, rows)
        stack.settle()
        waits = []
        with ThreadPoolExecutor(1) as thread:
            attaching = thread.submit(command, stack, "attach")
            while not attaching.done():
                waits.append(
                    1000 * harness.seconds(partial(writes.store, relayer, random.choice(owners)))
                )
                time.sleep(0.01)
        verify_seconds, _ = command(stack, "verify")
    return (
        f"{rows:,}",
        *attaching.result(),
        len(waits),
        statistics.median(waits),
        max(waits),
        verify_seconds,
    )


def mend(rows):
    """The triggers were off while one row in a hundred changed."""
    with harness.stack() as stack:
        user = stack.new_user()
        harness.add_rows(
            stack.db, [user.owner, *(random_address() for _ in range(OWNERS - 1))], rows
        )
        stack.settle()
        cursor = reads.cursor_after(reads.invoke, user, 3)
        stack.db.execute(
            "ALTER TABLE vector_entries DISABLE TRIGGER USER;"
            "UPDATE vector_entries SET blob_id = 'changed' WHERE blob_size_bytes % 100 = 0;"
            "ALTER TABLE vector_entries ENABLE TRIGGER USER"
        )
        time.sleep(1)
        started = time.perf_counter()
        page = reads.page(reads.invoke, harness.signed_event(user, user.path(updated_after=cursor)))
        first = time.perf_counter() - started
        assert page["memories"]
        everyone = harness.seconds(partial(recheck.go_on, database(), math.inf))
    return f"{rows:,}", 1000 * first, everyone


def sweep(memories):
    with harness.stack() as stack:
        harness.add_rows(stack.db, [random_address() for _ in range(OWNERS)], memories)
        for owner, blob_ids in stack.db.execute(
            "SELECT owner, array_agg(blob_id) FROM vector_entries GROUP BY 1"
        ):
            stack.ledger.add_blobs(owner, [Blob(blob_id, 99) for blob_id in blob_ids])
        stack.settle()
        chain = FaultyChain()
        chain.reset(LocalChain(stack.ledger, deployment()))
        chain.delay = 0.05
        with http.serving(chain) as url:
            adopt_settings(stack.env | {"SUI_GRAPHQL_URL": url})
            started = time.perf_counter()
            metrics = handler_of("maintenance")({}, LambdaContext("maintenance", LAMBDA_SECONDS))
            elapsed = time.perf_counter() - started
    return f"{memories:,}", f"{metrics['RowsResolved']:,}", f"{len(chain.requests):,}", elapsed


def main():
    header = (
        "Rows",
        "attach, s",
        "Its peak, MB",
        "Writes meanwhile",
        "Their median, ms",
        "Slowest, ms",
        "verify, s",
    )
    harness.print_table("Attaching", header, [attach(rows) for rows in (100_000, 1_000_000)])
    header = ("Rows", "An owner who asks, ms", "Every owner, s")
    harness.print_table("Rechecking", header, [mend(rows) for rows in (100_000, 1_000_000)])
    header = ("Memories", "Resolved", "Chain requests", "Seconds")
    harness.print_table("One invocation of the sweep", header, [sweep(100_000)])


if __name__ == "__main__":
    main()
