"""Told: a client that polls only when it connects or is signalled ends with a right copy.

The notifier is the Lambda function's handler, in processes that can be killed.
"""

import os
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from functools import partial
from random import Random

import pytest

from memory_api.push import aws, connecting, notifier
from memory_api_cli.local import servers
from memory_api_cli.server.application import LambdaContext, handler_of
from tests.promises import outages
from tests.promises.sabotage import break_python, break_sql
from tests.promises.verdict import caught
from tests.support.command import eventually
from tests.support.listeners import Receiver, SocketListener, WebhookListener, websocket_api

pytestmark = pytest.mark.slow

STEPS = int(os.environ.get("TOLD_STEPS", "0"))
# Each run ends before the next begins, which is a worse hand-over than Lambda's.
_NOTIFIER = """
from memory_api.push import delivery
from memory_api_cli.server.application import LambdaContext, handler_of
delivery.SECONDS, delivery.RETRY_SECONDS = 2, [0.2] * 1000
while True:
    handler_of("notifier")({}, LambdaContext("notifier", 3))
"""
_TRUTH = """
    SELECT id, json_build_object('size', blob_size_bytes, 'status',
                                 CASE WHEN expires_at < now() THEN 'expired' ELSE 'active' END)
    FROM vector_entries WHERE owner = %s
"""


@pytest.fixture
def postgres(tmp_path):
    with outages.mortal_postgres(tmp_path / "pg") as server:
        yield server


@pytest.fixture
def database_url(postgres):
    return postgres.url


@pytest.fixture
def redis_server(tmp_path):
    server = outages.Mortal(partial(servers.redis_server, tmp_path / "redis", "pw"))
    yield server
    server.stop()


@pytest.fixture
def listeners(service, user):
    with ExitStack() as running:
        running.enter_context(websocket_api(service))
        receiver = running.enter_context(Receiver())
        both = (SocketListener(user), WebhookListener(user, receiver))
        yield [running.enter_context(each) for each in both]


def check_told(service, user, listeners, seconds=30):
    for listener in listeners:
        listener.check_told(lambda: dict(service.db.execute(_TRUTH, (user.owner,))), seconds)


class Notifiers:
    def __init__(self):
        self.running = []

    def start(self):
        command = [sys.executable, "-c", _NOTIFIER]
        self.running.append(subprocess.Popen(command, stdout=subprocess.DEVNULL))

    def kill(self):
        while self.running:
            self.running[-1].kill()
            self.running.pop().wait()


def test_random_changes_and_faults_leave_no_one_untold(
    service, user, listeners, postgres, redis_server
):
    rng, notifiers = Random(STEPS), Notifiers()
    socket, webhook = listeners

    def write():
        user.store(f"m{rng.randrange(5)}", blob_size_bytes=rng.randrange(10**6), expires_at=None)

    def read_first():
        write()
        service.publish()

    def expire():
        user.store("lapsing", expires_at=service.now() + timedelta(seconds=1.5))
        time.sleep(1.5)

    def kill_the_notifier():
        write()
        time.sleep(rng.random() / 5)
        notifiers.kill()
        read_first()
        notifiers.start()

    def kill_the_cache():
        with redis_server.killed():
            write()
            time.sleep(0.5)

    def kill_the_database():
        write()
        with postgres.killed():
            pass
        service.reconnect()

    def lose_a_change():
        go_back = postgres.disk_snapshot()
        user.store()
        check_told(service, user, listeners)
        go_back()
        service.reconnect()

    def write_during_a_delivery_whose_reply_is_lost():
        delivered = threading.Event()

        def answer():
            webhook.answer = lambda: 204
            time.sleep(0.3)
            read_first()
            delivered.set()
            return 500

        webhook.answer = answer
        write()
        assert delivered.wait(30)

    def drop_the_connection():
        socket.drop()
        for _ in range(rng.randrange(1, 9)):
            time.sleep(0.01)
            write()

    events = [
        write, read_first, expire, kill_the_notifier, kill_the_cache, kill_the_database,
        lose_a_change, write_during_a_delivery_whose_reply_is_lost, drop_the_connection,
        lambda: user.delete(f"m{rng.randrange(5)}"),
        lambda: service.db.execute("TRUNCATE vector_entries"),
        lambda: len(notifiers.running) < 2 and notifiers.start(),
    ]  # fmt: skip
    notifiers.start()
    try:
        for event in rng.sample(events * 2, 2 * len(events)) + rng.choices(events, k=STEPS):
            event()
            if rng.random() < 0.7:
                check_told(service, user, listeners)
        check_told(service, user, listeners)
    finally:
        notifiers.kill()


@pytest.mark.parametrize("is_broken", [False, True], ids=["whole", "broken"])
def test_a_socket_that_a_restore_forgot_is_made_to_connect_again(
    service, user, listeners, postgres, monkeypatch, is_broken
):
    if is_broken:
        monkeypatch.setattr(aws.ApiGatewaySockets, "held", lambda _: [])
    with notifying(listeners):
        pass
    go_back, socket = postgres.disk_snapshot(), listeners[0]
    signals = socket.signals
    socket.drop()
    eventually(lambda: socket.signals > signals)
    user.store()
    handler_of("notifier")({}, LambdaContext("notifier", 4))
    check_told(service, user, listeners)
    go_back()
    service.reconnect()
    # The first notifier to see the restore dies before it can act.
    service.db.execute("SELECT routines.begin_round('127', false)")

    with caught("Told") if is_broken else ExitStack():
        handler_of("notifier")({}, LambdaContext("notifier", 6))
        check_told(service, user, listeners, 1 if is_broken else 30)


@contextmanager
def notifying(listeners):
    """In this process, and only once every listener has had its first signal."""
    stopping = threading.Event()

    def run():
        while not stopping.is_set():
            handler_of("notifier")({}, LambdaContext("notifier", 1))

    eventually(lambda: all(each.signals for each in listeners))
    thread = threading.Thread(target=run)
    thread.start()
    try:
        eventually(lambda: all(each.signals > 1 for each in listeners))
        time.sleep(1.5)
        yield
    finally:
        stopping.set()
        thread.join()


def another_reader_publishes_first(service, user, listeners, monkeypatch):
    with notifying(listeners):
        pass
    user.store()
    service.publish()


def truncation(service, user, listeners, monkeypatch):
    with notifying(listeners):
        user.store()
        check_told(service, user, listeners)
        time.sleep(1.5)
    service.db.execute("TRUNCATE vector_entries")


def commit_during_a_delivery(service, user, listeners, monkeypatch):
    def answer():
        listeners[1].answer = lambda: 204
        check_told(service, user, listeners[1:])
        user.store()
        eventually(
            lambda: service.value("SELECT max(owed_since) FROM memory_api.watchers WHERE url > ''")
        )
        return 500

    with notifying(listeners):
        listeners[1].answer = answer
        user.store()
        eventually(lambda: service.operate("list_webhooks")["webhooks"][0]["last_error"])
    service.pass_time(seconds=10)


def commit_during_a_handshake(service, user, listeners, monkeypatch):
    database, has_connected = connecting.database, threading.Event()
    # Otherwise the next notifier would find the forgotten socket, a minute late on AWS.
    monkeypatch.setattr(aws.ApiGatewaySockets, "held", lambda _: [])

    class Slow:
        def read(self, statement, params):
            rows = database().read(statement, params)
            if "add_socket" in statement and not has_connected.is_set():
                user.store()
                time.sleep(1)
                has_connected.set()
            return rows

    with notifying(listeners):
        monkeypatch.setattr(connecting, "database", Slow)
        listeners[0].drop()
        assert has_connected.wait(30)
        check_told(service, user, listeners)
    user.store()


def death_after_a_claim(service, user, listeners, monkeypatch):
    with notifying(listeners):
        pass
    user.store()
    service.publish()
    service.db.execute("SELECT routines.spread_stirrings()")
    service.db.execute("SELECT routines.claim_signals('127', false, 9, 1)")


CASES = {
    another_reader_publishes_first: ("add_to_rollup", ", routines.stir(owner)", ""),
    truncation: ("feeds_state", "kind = 'truncated'", "false"),
    commit_during_a_delivery: ("claim_signals", "sending_since IS NOT NULL THEN", "false THEN"),
    death_after_a_claim: ("claim_signals", " OR sending_since IS NOT NULL", ""),
    commit_during_a_handshake: (
        notifier.Notifier._to_socket,
        "signal.age < HANDSHAKE_SECONDS",
        "False",
    ),
}


@pytest.mark.parametrize("is_broken", [False, True], ids=["whole", "broken"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.__name__)
def test_each_mechanism_is_needed(service, user, listeners, monkeypatch, case, is_broken):
    what, old, new = CASES[case]
    if is_broken and isinstance(what, str):
        break_sql(service, what, old, new)
    elif is_broken:
        break_python(monkeypatch, what, old, new)
    case(service, user, listeners, monkeypatch)

    with ExitStack() as running:
        if is_broken:
            running.enter_context(caught("Told"))
        handler_of("notifier")({}, LambdaContext("notifier", 6))
        check_told(service, user, listeners, 1 if is_broken else 30)
