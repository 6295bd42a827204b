"""Does EventBridge's job. Of all the servers on a database, one at a time runs each job."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import psycopg

from memory_api import telemetry
from memory_api.db import release
from memory_api.db.connection import Database, database, database_of_thread
from memory_api.search import indexing, models
from memory_api_cli.server.application import LambdaContext, enabled_functions, handler_of

TICK_SECONDS = 0.3
# How often a server asks whether another has stopped running a job.
ASKING_SECONDS = 3
# A claim on a job lasts for one round and this margin. Then another server may take it over.
MARGIN_SECONDS = 5

_CLAIM = "SELECT routines.claim_job(%s, %s, %s, %s)"
_INDEXER_HAS_WORK = """
    SELECT EXISTS (SELECT FROM memory_api.unindexed)
        OR EXISTS (SELECT FROM memory_api.passages WHERE heading IS NULL)
        OR EXISTS (SELECT FROM memory_api.corpora WHERE recipe IS DISTINCT FROM %s)
"""


class Job(NamedTuple):
    every_seconds: float
    # Rounds are shorter than on Lambda, so that a server can finish one before it stops.
    timeout_seconds: float
    # Whether it should run sooner.
    has_work: Callable[[], bool] = lambda: False


def _has_texts_to_index() -> bool:
    try:
        return bool(database().call(_INDEXER_HAS_WORK, indexing.recipe()))
    except models.EmbeddingFailed:
        return False


JOBS = {"maintenance": Job(20, 25), "indexer": Job(20, 4, _has_texts_to_index)}


@contextmanager
def scheduled_work(own_database: Database | None = None) -> Iterator[None]:
    """Runs the jobs until the block ends, and then waits for the rounds that have begun."""
    stopping = threading.Event()
    threads = [
        threading.Thread(target=_run, args=(name, own_database, stopping), daemon=True)
        for name in JOBS.keys() & enabled_functions().keys()
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stopping.set()
        for thread in threads:
            thread.join(max(job.timeout_seconds for job in JOBS.values()))


def _run(name: str, own_database: Database | None, stopping: threading.Event) -> None:
    database_of_thread.set(own_database)
    job, server = JOBS[name], uuid.uuid4()

    def claim(seconds: float) -> bool:
        return bool(database().call(_CLAIM, release.schema(), name, server, seconds))

    is_ours, due_at = False, 0.0
    while not stopping.wait(TICK_SECONDS):
        try:
            if time.monotonic() >= due_at or (is_ours and job.has_work()):
                is_ours, due_at = False, time.monotonic() + ASKING_SECONDS
                if is_ours := claim(max(job.every_seconds, job.timeout_seconds) + MARGIN_SECONDS):
                    due_at = time.monotonic() + job.every_seconds
                    handler_of(name)({}, LambdaContext(name, job.timeout_seconds))
        except Exception as error:  # noqa: BLE001 - the next round tries again
            is_ours = False
            with suppress(OSError):
                telemetry.log(f"{name} did not run", {"error": telemetry.describe(error)})
    if is_ours:
        with suppress(psycopg.Error):
            claim(0)
