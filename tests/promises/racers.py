"""Sends requests to the real handlers from several processes at the same moment."""

import logging
import multiprocessing
import os
import threading
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

from memory_api import process, telemetry
from memory_api.auth import account_cache, api_keys
from memory_api.db import connection, redis_store
from memory_api_cli.server.application import handler_of, routes
from memory_api_cli.server.gateway import invoke

PATIENCE_SECONDS = 120

_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload([__name__, "memory_api.auth.admission", "memory_api.api.rest"])
_start = None


def race(events, processes, warm_up=None, sabotage=None):
    """Each event gets a thread of its own. Returns how many got each status.

    Every process first sends `warm_up`, and calls `sabotage(monkeypatch)`.
    """
    start = _processes.Barrier(processes)
    with ProcessPoolExecutor(processes, _processes, _begin, (dict(os.environ), start)) as pool:
        shares = [
            pool.submit(_send, events[n::processes], warm_up, sabotage) for n in range(processes)
        ]
        return sum((share.result() for share in shares), Counter())


def _begin(environment, start):
    global _start
    _start = start
    os.environ.clear()
    os.environ.update(environment)
    telemetry.logger.setLevel(logging.CRITICAL)
    # These tests are about order. With a thousand threads on two cores, a timeout proves nothing.
    redis_store.TIMEOUT_SECONDS = PATIENCE_SECONDS
    connection.FULL_SECONDS = connection.REQUEST_SECONDS = PATIENCE_SECONDS
    api_keys.CACHE_SECONDS = account_cache.FRESH_SECONDS = PATIENCE_SECONDS
    process.start_afresh()


def _send(events, warm_up, sabotage):
    handler_of(routes()[events[0]["routeKey"]])
    if sabotage:
        sabotage(pytest.MonkeyPatch())
    if warm_up:
        invoke(warm_up)
    together = threading.Barrier(len(events), lambda: _start.wait(PATIENCE_SECONDS))

    def send(event):
        together.wait(PATIENCE_SECONDS)
        return invoke(event)["statusCode"]

    with ThreadPoolExecutor(len(events)) as threads:
        return Counter(threads.map(send, events))
