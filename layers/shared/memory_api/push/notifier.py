"""Publishes watched owners' outboxes, and signals their watchers, ten times a second.

All that it knows is in PostgreSQL, so one may be killed at any moment, and several may overlap.
"""

import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Protocol

import msgspec
import psycopg

from memory_api import telemetry
from memory_api.db.connection import Database, database_of_thread
from memory_api.db.shared import SharedDatabase
from memory_api.push import delivery, standing
from memory_api.push.signals import Outcome, Signal

ROUND_SECONDS = 0.1
UNWATCHED_ROUND_SECONDS = 0.5
EXPIRY_SECONDS = 1
REPORT_SECONDS = 20
# A socket is registered before its handshake ends, and until then a gateway calls it gone.
HANDSHAKE_SECONDS = 15
STATEMENT_SECONDS = 5
# To quick receivers, and as many to slow ones. Each takes two threads, of Lambda's 1,024.
WEBHOOKS_AT_ONCE = 150
# A restore may forget every socket, and each takes a call to the gateway.
CLOSES_AT_ONCE = 64
CHANGED = '{"type":"changed"}'

_BEGIN = "SELECT * FROM routines.begin_round(%s, %s)"
_PUBLISH = "SELECT * FROM routines.publish_outbox(%s)"
_LAPSES = "SELECT routines.unless_restoring(NULL), routines.publish_lapses(%s)"
_CLAIM = "SELECT * FROM routines.claim_signals(%s, %s, %s, %s)"
_UNKNOWN = "SELECT unnest(%s::text[]) EXCEPT SELECT id FROM memory_api.watchers"
_RETIRE = "UPDATE memory_api.gateways SET tended_until = '-infinity' WHERE name = %s RETURNING name"


class Sockets(Protocol):
    """API Gateway, or a server's own. `send` and `close` say whether the socket was there."""

    name: str
    is_a_process: bool

    def send(self, socket_id: str, message: str) -> bool: ...
    def close(self, socket_id: str) -> bool: ...
    def held(self) -> Collection[str]: ...


@dataclass
class _Lane:
    """Signals of one kind that are under way. Each has a thread, so none waits for another."""

    gateway: str
    send: Callable[[Signal], Outcome]
    width: int
    # How long a signal stays claimed, so that another notifier sends it if this one dies.
    seconds: float
    is_slow: bool = False
    under_way: set[Future[Outcome]] = field(default_factory=set)


class Notifier:
    def __init__(self, urls: Callable[[], str | Iterator[str]], sockets: Sockets) -> None:
        self._sockets = sockets
        # Rounds have a connection of their own, so that no number of signals holds them up.
        self._database, self._for_threads = Database(urls), SharedDatabase(urls, 2)
        self._lanes = (
            _Lane(sockets.name, self._to_socket, width=256, seconds=5),
            _Lane("webhooks", delivery.deliver, WEBHOOKS_AT_ONCE, delivery.SECONDS + 5),
            _Lane(
                "webhooks", delivery.deliver, WEBHOOKS_AT_ONCE, delivery.SECONDS + 5, is_slow=True
            ),
        )
        self._threads = ThreadPoolExecutor(
            2 + sum(lane.width for lane in self._lanes),
            "notifier",
            database_of_thread.set,
            (self._for_threads,),
        )
        self._expiring: Future[None] | None = None
        self._expire_at = 0.0
        self._comparing: Future[None] | None = None
        # Set at the start, since an earlier notifier may have seen a restore and then died.
        self._must_compare = threading.Event()
        self._must_compare.set()
        self._counts: Counter[str] = Counter()
        self._last_error: dict[str, object] = {}

    def run(self, stopping: threading.Event, seconds: float | None = None) -> dict[str, int]:
        """Until told to stop. If it has only some seconds, it also ends once no one watches."""
        ends_at = time.monotonic() + (seconds or float("inf"))
        report_at = time.monotonic() + REPORT_SECONDS
        with closing(self._database), closing(self._for_threads):
            while not stopping.is_set() and (started := time.monotonic()) < ends_at:
                pause = UNWATCHED_ROUND_SECONDS
                with self._noting_failure():
                    if self.round():
                        pause = ROUND_SECONDS
                    elif seconds and self._retire():
                        break
                if started > report_at:
                    report_at = started + REPORT_SECONDS
                    self._report()
                stopping.wait(max(started + pause - time.monotonic(), pause / 10))
            # Each is recorded as it ends, so that the next notifier need not wait for the slowest.
            with self._noting_failure():
                while waiting := [each for lane in self._lanes for each in lane.under_way]:
                    wait(waiting, return_when=FIRST_COMPLETED)
                    self._settle()
            self._threads.shutdown()
            return self._report()

    def round(self) -> bool:
        """Says whether anyone watches."""
        sockets = self._sockets
        self._settle()
        [(is_news, is_watched, owners)] = self._ask(_BEGIN, sockets.name, sockets.is_a_process)
        if is_news:
            self._must_compare.set()
        if self._must_compare.is_set() and (self._comparing is None or self._comparing.done()):
            self._must_compare.clear()
            self._comparing = self._threads.submit(self._close_the_forgotten)
        signal_at = time.monotonic() + ROUND_SECONDS
        # Each gets one turn, so that a large write holds the others up by a tenth of a second.
        for owner in owners:
            with self._noting_failure():
                self._ask(_PUBLISH, owner)
            if time.monotonic() > signal_at:
                self._signal()
                signal_at = time.monotonic() + ROUND_SECONDS
        self._signal()
        if is_watched and time.monotonic() > self._expire_at:
            self._expire_at = time.monotonic() + EXPIRY_SECONDS
            if self._expiring is None or self._expiring.done():
                self._expiring = self._threads.submit(self._publish_lapses)
        return bool(is_watched)

    def _signal(self) -> None:
        self._settle()
        self._ask("SELECT routines.spread_stirrings()")
        for lane in self._lanes:
            room = lane.width - len(lane.under_way)
            for (text,) in self._ask(_CLAIM, lane.gateway, lane.is_slow, room, lane.seconds):
                signal = msgspec.json.decode(text, type=Signal)
                lane.under_way.add(self._threads.submit(self._attempt, lane, signal))

    def _attempt(self, lane: _Lane, signal: Signal) -> Outcome:
        with self._noting_failure():
            return lane.send(signal)
        return signal.put_off()

    def _to_socket(self, signal: Signal) -> Outcome:
        if standing.may_read(signal.owner, signal.key_hash, signal.credential):
            if self._sockets.send(signal.id, CHANGED):
                return signal.sent()
        elif self._sockets.close(signal.id):
            return signal.ended()
        return signal.put_off(ROUND_SECONDS) if signal.age < HANDSHAKE_SECONDS else signal.ended()

    def _settle(self) -> None:
        for lane in self._lanes:
            if done := {each for each in lane.under_way if each.done()}:
                outcomes = [each.result() for each in done]
                encoded = msgspec.json.encode(outcomes).decode()
                self._ask("SELECT routines.settle_signals(%s::jsonb)", encoded)
                lane.under_way -= done
                self._counts["SignalsSent"] += sum(each.kind == "sent" for each in outcomes)
                self._counts["WebhookFailures"] += sum(bool(each.error) for each in outcomes)

    def _close_the_forgotten(self) -> None:
        """A restore, or a long outage, loses rows. Those clients must connect again."""
        with self._noting_failure(), ThreadPoolExecutor(CLOSES_AT_ONCE) as threads:
            forgotten = self._for_threads.read(_UNKNOWN, (list(self._sockets.held()),))
            for each in [threads.submit(self._sockets.close, name) for (name,) in forgotten]:
                each.result()
            return
        self._must_compare.set()

    def _publish_lapses(self) -> None:
        for on_walrus in (False, True):
            # Maintenance does this too, and reports what keeps it from working.
            with suppress(psycopg.Error):
                self._for_threads.call(_LAPSES, on_walrus)

    def _retire(self) -> bool:
        """From now on a new socket starts a notifier. One may have come just before."""
        self._ask(_RETIRE, self._sockets.name)
        return self._ask("SELECT routines.is_watched(%s)", self._sockets.name) == [(False,)]

    def _ask(self, statement: str, *params: object) -> list[tuple[Any, ...]]:
        with self._database.connection(STATEMENT_SECONDS) as connection:
            return connection.fetch(statement, params)

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        """An outage fails every round, so only the last error of each report is logged."""
        try:
            yield
        except Exception as error:  # noqa: BLE001 - the next round tries again
            self._counts["NotifierFailures"] += 1
            self._last_error = {"error": telemetry.describe(error)}

    def _report(self) -> dict[str, int]:
        counts, self._counts = self._counts, Counter()
        fields, self._last_error = self._last_error, {}
        if counts.total():
            telemetry.report("notifier", fields, counts)
        return dict(+counts)
