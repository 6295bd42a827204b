"""`memory-api import`, `export --content` and `erase`, beside single writes through the client."""

import argparse
import csv
import json
import os
import random

from benchmarks import harness
from benchmarks.agents import MadeUpText
from benchmarks.sync import measure
from memory_api import process
from memory_api.admin import run_to_end
from memory_api.auth import scopes
from memory_api.db import redis_store
from memory_api.db.connection import database
from memory_api_client import ApiKey, Client

SINGLE_WRITES = 2000
BUDGETS = [name for name in harness.RAISED_BUDGETS if name.startswith("MEMORY_OS_")]


def new_key():
    return run_to_end(database(), "create_key", {"scopes": list(scopes.ALL)})["key"]


def write_files(folder, source, size):
    lines, table = folder / "rows.jsonl", folder / "rows.csv"
    with lines.open("w") as as_lines, table.open("w") as as_table:
        writer = csv.writer(as_table, delimiter=";")
        writer.writerow(["Text", "User ID", "Date"])
        for number in range(size):
            day, text = 1 + number % 28, source.memory()
            row = {"memory": text, "user_id": "ana", "created_at": f"2024-03-{day:02}T09:00:00Z"}
            print(json.dumps(row), file=as_lines)
            writer.writerow([text, "ana", f"{day}.3.2024 9:00"])
    return lines, table


def single_writes(url, source):
    texts = [source.memory() for _ in range(SINGLE_WRITES)]
    with Client(url, ApiKey(new_key())) as client:
        seconds = harness.seconds(
            lambda: [client.content.remember(text, "chat", user_id="ana") for text in texts]
        )
    return SINGLE_WRITES / seconds


def commands(stack, source, size):
    """Yields each command's name, seconds and peak memory."""
    lines, table = write_files(stack.folder, source, size)
    exported = stack.folder / "exported.jsonl"
    env = {name: value for name, value in os.environ.items() if not name.startswith("MEMORY_API_")}
    env["MEMORY_API_URL"] = stack.description["url"]

    def timed(name, expected, *arguments):
        stack.settle()
        # Each starts with a whole minute's budget.
        redis_store.command("FLUSHALL")
        seconds, peak, printed = measure(env, *arguments)
        assert expected in printed.decode(), printed
        return name, seconds, peak

    env["MEMORY_API_KEY"] = new_key()
    yield timed("Import JSON Lines", f"Imported {size:,}.", "import", lines)
    yield timed("The same again", "Imported 0;", "import", lines)
    yield timed("Export", "", "export", "--content", "--output", exported)
    yield timed("Erase", f"Erased {size:,} memories", "erase", "--user", "ana", "--yes")
    yield timed("Import the export", f"Imported {size:,}.", "import", exported)
    env["MEMORY_API_KEY"] = new_key()
    yield timed("Import CSV", f"Imported {size:,}.", "import", table)


def main(size=100_000):
    source = MadeUpText(random.Random(2))
    with harness.stack() as stack:
        single = single_writes(stack.description["url"], source)
        # Larger sizes would only measure the budget.
        if size <= 100_000:
            for name in BUDGETS:
                del os.environ[name]
        os.environ.update(MEMORY_OS_RATE_LIMIT_ENABLED="true", OWNER_STORAGE_QUOTA_MB="100000")
        process.start_afresh()
        rows = [
            (name, seconds, size / seconds, size / seconds / single, peak)
            for name, seconds, peak in commands(stack, source, size)
        ]
    harness.print_table(
        f"Moving {size:,} memories, beside {single:,.0f} single writes a second",
        ["Command", "Seconds", "Memories a second", "Times the single writes", "Peak memory (MB)"],
        rows,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", nargs="?", type=int, default=100_000)
    main(parser.parse_args().size)
