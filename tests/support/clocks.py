"""Ways to test time limits that give the same answer on a slow or busy machine."""

import socket
import threading
import time
from collections import Counter
from contextlib import contextmanager

import psycopg
import pytest


class StoppedClock:
    """Takes the place of `time` in some modules, and moves only when it is told to."""

    def __init__(self, monkeypatch, *modules, moves_in_sleep=False):
        # A deadline that reaches another module is then too far off to matter.
        self._now = time.monotonic() + 3600
        self.sleep = self.move if moves_in_sleep else time.sleep
        for module in modules:
            monkeypatch.setattr(module, "time", self)

    def monotonic(self):
        return self._now

    def move(self, seconds):
        self._now += seconds

    def __getattr__(self, name):
        return getattr(time, name)


class Waits:
    """The time that code chose to wait: its sleeps, and each timeout that ran out. Time spent on
    work, or in a queue for the processor, is left out."""

    def __init__(self):
        self._caller, self._others = threading.current_thread(), set(threading.enumerate())
        self._by_thread = Counter()

    @property
    def seconds(self):
        return max(self._by_thread.values(), default=0)

    def add(self, seconds):
        thread = threading.current_thread()
        is_its_helper = thread not in self._others and thread.name.startswith("ThreadPoolExecutor")
        if thread is self._caller or is_its_helper:
            self._by_thread[thread] += max(seconds, 0)


@contextmanager
def counting_waits():
    waits = Waits()
    sleep, wait_for = time.sleep, threading.Condition.wait

    def counted_sleep(seconds):
        waits.add(seconds)
        sleep(seconds)

    def counted_wait(condition, timeout=None):
        # The chain's client waits for another thread, whose own timeout may run out first.
        started, was_told = time.monotonic(), wait_for(condition, timeout)
        waits.add(min(time.monotonic() - started, timeout or 0))
        return was_told

    def counted(call):
        def run(first, *arguments, **options):
            try:
                return call(first, *arguments, **options)
            except TimeoutError:
                waits.add(first.gettimeout())
                raise
            except psycopg.errors._WaitTimeout:
                waits.add(options["timeout"])
                raise

        return run

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "sleep", counted_sleep)
        patch.setattr(threading.Condition, "wait", counted_wait)
        for name in ("connect", "recv", "recv_into"):
            patch.setattr(socket.socket, name, counted(getattr(socket.socket, name)))
        for name in ("wait", "wait_connect"):
            patch.setattr(psycopg.waiting, name, counted(getattr(psycopg.waiting, name)))
        yield waits
