"""A throwaway local stack, and the ways that every benchmark times and reports."""

import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from nacl.signing import SigningKey

from memory_api.db.connection import Connection, connect, database
from memory_api.feed import outbox, recheck
from memory_api_cli.local.ledger import Ledger
from memory_api_cli.local.stack import local_stack
from memory_api_cli.server.events import http_event
from memory_api_cli.state import LEDGER, Description, adopt_settings
from memory_api_common.addresses import random_address
from tests.support.service import User

# The limiter still runs on every request; it just never refuses one.
RAISED_BUDGETS = dict.fromkeys(
    [
        "READ_API_RATE_LIMIT_PER_MINUTE",
        *(
            f"MEMORY_OS_RATE_LIMIT_{name}"
            for name in ("DATA_PLANE", "MEMORY_WRITE", "MEMORY_SEARCH")
        ),
        *(
            f"OWNER_TOKEN_RATE_LIMIT_{who}PER_{period}"
            for who in ("", "IP_", "OWNER_")
            for period in ("MINUTE", "HOUR")
        ),
    ],
    "1000000000",
)

# Rows as a relayer writes them: random ids, every column filled, a few namespaces.
_ADD_ROWS = """
    INSERT INTO vector_entries (
        id, owner, namespace, blob_id, blob_size_bytes, importance, agent_id, package_id,
        end_epoch, expires_at, created_at, updated_at)
    SELECT gen_random_uuid(), (%(owners)s::text[])[1 + n / 8 %% %(share)s],
           'namespace-' || n %% %(namespaces)s,
           translate(encode(sha256(uuid_send(gen_random_uuid())), 'base64'), '+/=', '-_'),
           200 + n %% 5000, (ARRAY[0.2, 0.5, 0.9])[1 + n %% 3], repeat('ab', 32),
           '0x' || repeat('cd', 32), 60 + n %% 20, written + interval '200 days', written, written
    FROM generate_series(1, %(count)s) n,
         LATERAL (SELECT now() - interval '20 days' + n * interval '1.000001 s') AS time (written)
"""
_SPIN = """
import os
parent = os.getppid()
if hasattr(os, "SCHED_IDLE"):
    # Linux weighs sessions against each other first, so this one's weight is lowered too.
    os.setsid()
    if os.path.exists("/proc/self/autogroup"):
        with open("/proc/self/autogroup", "w") as weight:
            weight.write("19")
    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    while os.getppid() == parent:
        for _ in range(1_000_000):
            pass
"""


@dataclass
class Stack:
    folder: Path
    description: Description
    db: Connection
    ledger: Ledger

    @property
    def env(self) -> dict[str, str]:
        return self.description["env"]

    def new_user(self) -> User:
        owner, key = random_address(), SigningKey.generate()
        account_id = self.ledger.add_account(owner)
        self.ledger.add_key(account_id, bytes(key.verify_key), "cli")
        return User(None, owner, account_id, key)

    def publish(self) -> int:
        """Empty the outbox as maintenance does, and return how many entries it had."""
        outcome = outbox.publish_all(database(), math.inf)
        assert not outcome.failures
        return outcome.cleared

    def settle(self) -> None:
        """Do now what would otherwise run in the background of a measurement."""
        self.publish()
        self.db.execute("SELECT routines.check_relayer()")
        assert not recheck.go_on(database(), math.inf).failures
        self.db.execute("VACUUM ANALYZE")
        self.db.execute("CHECKPOINT")


@contextmanager
def cores_awake() -> Iterator[None]:
    """A virtual machine's idle core is lent out, and comes back late and with cold caches.

    Work at the lowest priority, which yields to anything else, keeps each core here. It delays
    waits for the disk, so it is only for benchmarks that write nothing.
    """
    spinners = [subprocess.Popen([sys.executable, "-c", _SPIN]) for _ in range(os.cpu_count() or 1)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


@contextmanager
def stack(**settings: str) -> Iterator[Stack]:
    """What `memory-api dev --empty` starts, in this process, logging to a file."""
    adopt_settings(RAISED_BUDGETS | settings)
    with (
        tempfile.TemporaryDirectory() as name,
        local_stack(
            Path(name), 0, empty=True, chain_url=None, database_url=None, maintain=False
        ) as made,
        connect(made["admin_database_url"]) as db,
    ):
        yield Stack(Path(name), made, db, Ledger(Path(name) / LEDGER))


def add_rows(db: Connection, owners: Sequence[str], count: int, namespaces: int = 8) -> None:
    """Insert `count` relayer rows in one statement, dealt out to the owners in turn."""
    sizes = {"share": len(owners), "count": count, "namespaces": namespaces}
    db.execute(_ADD_ROWS, {"owners": list(owners), **sizes})


def signed_event(user: User, target: str, **headers: str) -> dict:
    extra = {name.replace("_", "-"): value for name, value in headers.items()}
    return http_event("GET", target, (user.sign(target) | extra).items())


def medians(
    contenders: Sequence[Callable[[], Callable[[], object]]], rounds: int = 300, turn: int = 25
) -> list[float]:
    """Each contender's median milliseconds over `rounds` calls, after one turn to warm up.

    They take turns of `turn` calls, so that the machine's noise falls on all alike. A contender
    prepares one call, untimed, and returns it.
    """
    samples: list[list[float]] = [[] for _ in contenders]
    for _ in range(1 + rounds // turn):
        for times, prepare in zip(samples, contenders, strict=True):
            times += [seconds(prepare()) * 1000 for _ in range(turn)]
    return [statistics.median(times[turn:]) for times in samples]


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """As Markdown, ready for the docs."""
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        cells = (
            f"{c:,.{2 if c < 10 else 1 if c < 100 else 0}f}" if isinstance(c, float) else c
            for c in row
        )
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
