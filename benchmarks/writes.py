"""What attaching costs the relayer's writes: the same table with and without our triggers."""

import os
import random
import re
import statistics
import subprocess
import time
import uuid
from functools import partial

from benchmarks import harness
from memory_api.admin import run_to_end
from memory_api.db.connection import connect, database
from memory_api_cli.local import servers
from memory_api_cli.local.stack import RELAYER_TABLES
from memory_api_cli.server.gateway import invoke
from memory_api_common.addresses import random_address

# Rows, and whether each has an embedding. A relayer's all do, but without is the harder test.
SIZES = ((50_000, False), (500_000, False), (50_000, True))
EMBEDDING_BYTES = 1536 * 4
WRITERS = 16
# As often as the default budget allows.
POLL_SECONDS = 0.3

STORE = """
    INSERT INTO vector_entries (
        id, owner, namespace, blob_id, blob_size_bytes, agent_id, package_id)
    VALUES (%s, %s, 'namespace-1', %s, 900, repeat('ab', 32), '0x' || repeat('cd', 32))
    ON CONFLICT (id) DO UPDATE SET blob_id = excluded.blob_id, updated_at = now()
"""
CLEAR_TOMBSTONE = "DELETE FROM memory_tombstones WHERE memory_id = %s"
FORGET = """
    WITH gone AS (DELETE FROM vector_entries RETURNING id, owner, namespace, blob_id)
    INSERT INTO memory_tombstones SELECT * FROM gone
"""
PARTITION = """
    ALTER TABLE vector_entries RENAME TO old_entries;
    CREATE TABLE vector_entries (LIKE old_entries INCLUDING ALL) PARTITION BY HASH (id);
""" + "".join(
    f"CREATE TABLE p{n} PARTITION OF vector_entries FOR VALUES WITH (MODULUS 8, REMAINDER {n});"
    for n in range(8)
)


def store(db, owner):
    """The relayer's write: an upsert, and a delete of any tombstone."""
    memory_id = str(uuid.uuid4())
    with db.transaction():
        db.execute(STORE, (memory_id, owner, memory_id))
        db.execute(CLEAR_TOMBSTONE, (memory_id,))


def many_statements(db, owners, count):
    with db.transaction():
        for _ in range(count):
            memory_id = str(uuid.uuid4())
            db.execute(STORE, (memory_id, random.choice(owners), memory_id))


def contention(stack, commit_delay):
    """Commits a second. `pgbench` is the writers, since Python's threads could not keep up."""
    user = stack.new_user()
    script = stack.folder / "store.sql"
    values = (":id::text", f"'{user.owner}'", "'blob'")
    script.write_text(
        f"\\set id random(1, {2**62})\n"
        f"BEGIN;\n{STORE.strip() % values};\n{CLEAR_TOMBSTONE % values[0]};\nCOMMIT;\n"
    )

    def rate(schema, polled=False):
        stack.settle()
        options = f"-c search_path={schema} -c commit_delay={commit_delay}"
        command = [servers.postgres_folder() / "pgbench", "-n", "-M", "prepared", "-T", "3"]
        command += ["-c", str(WRITERS), "-f", script, stack.env["DATABASE_URL"]]
        env = os.environ | {"PGOPTIONS": options}
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as writers:
            while polled and writers.poll() is None:
                event = harness.signed_event(user, user.path("namespaces"))
                assert invoke(event)["statusCode"] == 200
                time.sleep(POLL_SECONDS)
            return float(re.search(r"tps = ([\d.]+)", writers.stdout.read())[1])

    turns = [(rate("plain"), rate("public"), rate("public", polled=True)) for _ in range(3)]
    detached, attached, polled = map(statistics.median, zip(*turns, strict=True))
    flush = f"{commit_delay // 1000} ms" if commit_delay else "At once"
    return flush, detached, attached, attached / detached, polled, polled / detached


def one_row(sides, owners):
    return harness.medians(
        [lambda db=db: partial(store, db, random.choice(owners)) for db in sides], rounds=1000
    )


def partition(stack, sides):
    """A partitioned table has a trigger for each row, in place of one for each statement."""
    for db in sides:
        db.execute(PARTITION, prepare=False)
    run_to_end(database(), "attach")


def main():
    owners = [random_address() for _ in range(400)]
    with harness.stack() as stack, connect(stack.env["DATABASE_URL"]) as plain:
        plain.execute("CREATE SCHEMA plain; SET search_path = plain")
        plain.execute(RELAYER_TABLES.read_bytes())
        sides = (plain, stack.db)
        for db in sides:
            db.prepare_threshold = 0

        def bulk(name, count, work):
            times = []
            for db in sides:
                stack.settle()
                times.append(harness.seconds(partial(work, db)))
            publishing = harness.seconds(stack.publish)
            rows.append(
                (
                    name,
                    f"{count:,}" + " with embeddings" * with_embeddings,
                    *times,
                    times[1] / times[0],
                    count / publishing,
                )
            )

        def embed(wanted):
            """Stored as pgvector stores one, but without the HNSW index, which costs far more."""
            default = f"repeat('x', {EMBEDDING_BYTES})" if wanted else "NULL"
            change = f"ALTER embedding SET STORAGE EXTERNAL, ALTER embedding SET DEFAULT {default}"
            for db in sides:
                db.execute(f"ALTER TABLE vector_entries {change}", prepare=False)

        def empty():
            tables = (
                "vector_entries, plain.vector_entries, memory_tombstones, plain.memory_tombstones"
            )
            ours = "memory_api.feed, memory_api.namespaces"
            stack.db.execute(f"TRUNCATE {tables}, {ours}", prepare=False)
            stack.settle()

        rows = []
        for count, with_embeddings in SIZES:
            embed(with_embeddings)
            empty()
            bulk(
                "Insert, one statement", count, lambda db, n=count: harness.add_rows(db, owners, n)
            )
            update = "UPDATE vector_entries SET importance = 0.7, updated_at = now()"
            bulk("Update, one statement", count, lambda db, update=update: db.execute(update))
            bulk("Delete and tombstone, one statement", count, lambda db: db.execute(FORGET))
            empty()
            bulk(
                "Insert, a statement a row",
                count,
                lambda db, n=count: many_statements(db, owners, n),
            )

        embed(False)
        stack.settle()
        plain_table = one_row(sides, owners)
        contended = [contention(stack, delay) for delay in (0, 2000)]

        empty()
        partition(stack, sides)
        with_embeddings = False
        bulk(
            "Insert, one statement, partitioned",
            50_000,
            lambda db: harness.add_rows(db, owners, 50_000),
        )
        partitioned = one_row(sides, owners)
    header = ("Write", "Rows", "Detached, s", "Attached, s", "Ratio", "Published a second")
    harness.print_table("Bulk writes", header, rows)
    header = ("Table", "Detached, ms", "Attached, ms", "Added, ms")
    tables = {"Plain": plain_table, "Partitioned": partitioned}
    rows = [(name, before, after, after - before) for name, (before, after) in tables.items()]
    harness.print_table("A one-row write transaction", header, rows)
    header = (
        "Flush",
        "Detached, a second",
        "Attached, a second",
        "Share",
        "With a poller",
        "Share",
    )
    harness.print_table(f"{WRITERS} writers on one owner", header, contended)


if __name__ == "__main__":
    main()
