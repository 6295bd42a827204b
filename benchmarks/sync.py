"""`memory-api sync` and `export` from the local stack: each command's time and peak memory."""

import argparse
import json
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress

import psutil

from benchmarks import harness
from memory_api.admin import run_to_end
from memory_api.db.connection import database

SIZES = (100_000, 1_000_000)
ROWS_A_STATEMENT = 100_000


def measure(env, *arguments):
    """Seconds, the peak of resident memory in MB, and the lines printed."""
    command = [sys.executable, "-m", "memory_api_cli", *map(str, arguments)]
    started = time.perf_counter()
    with psutil.Popen(command, env=env, stdout=subprocess.PIPE) as process:
        peak = 0

        # Sampled, because a child's own high-water mark starts from that of this large process.
        def sample():
            nonlocal peak
            with suppress(psutil.Error):
                while True:
                    time.sleep(0.02)
                    peak = max(peak, process.memory_info().rss)

        threading.Thread(target=sample, daemon=True).start()
        printed = process.stdout.read()
    assert process.returncode == 0, command
    return time.perf_counter() - started, peak / 1e6, printed


def runs(stack, size):
    user = stack.new_user()
    for done in range(0, size, ROWS_A_STATEMENT):
        harness.add_rows(stack.db, [user.owner], min(ROWS_A_STATEMENT, size - done))
    stack.settle()
    env = {name: value for name, value in os.environ.items() if not name.startswith("MEMORY_API_")}
    env |= {
        "MEMORY_API_URL": stack.description["url"],
        "MEMWAL_PRIVATE_KEY": bytes(user.key).hex(),
        "MEMWAL_ACCOUNT_ID": user.account_id,
    }
    copy, exported = stack.folder / f"{size}.db", stack.folder / "exported.jsonl"

    def sync(name, received):
        seconds, peak, printed = measure(env, "sync", copy, "--json")
        result = json.loads(printed)
        assert (result["memories"], result["received"]) == (size, received), result
        return name, f"{size:,}", seconds, peak

    yield sync("First sync", size)
    yield sync("Sync with no change", 0)
    run_to_end(database(), "resync")
    yield sync("Sync after `must_resync`", size)
    seconds, peak, _ = measure(env, "export", "--output", exported)
    with exported.open("rb") as lines:
        assert sum(1 for _ in lines) == size
    yield "Export", f"{size:,}", seconds, peak


def main(sizes=SIZES):
    with harness.stack() as stack:
        rows = [row for size in sizes for row in runs(stack, size)]
    header = ["Command", "Memories", "Seconds", "Peak memory (MB)"]
    harness.print_table("Sync and export", header, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=SIZES)
    main(parser.parse_args().sizes)
