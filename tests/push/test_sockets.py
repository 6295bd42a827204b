"""Tickets, sockets and their signals, under the server and behind a stand-in for API Gateway."""

import threading
import time
from contextlib import ExitStack
from datetime import timedelta
from types import SimpleNamespace

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from memory_api.db.connection import database
from memory_api.maintenance.run import maintain
from memory_api.push import connecting, notifier
from memory_api_cli.server.application import LambdaContext, handler_of
from tests.support.command import eventually
from tests.support.listeners import hears, open_socket, websocket_api
from tests.support.plans import blocks_read
from tests.support.service import User

SOCKETS = "SELECT count(*) FROM memory_api.watchers"


def watch(user):
    return open_socket(user.get(user.path("watch")))


def refusal(reply):
    with pytest.raises(InvalidStatus) as refused, open_socket(reply):
        pass
    response = refused.value.response
    assert ("retry-after" in response.headers) == (response.status_code == 429)
    return response.status_code


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(notifier, "UNWATCHED_ROUND_SECONDS", 0.05)


@pytest.fixture
def url(service, pushing):
    """Once the notifier has begun, so that its first round signals no one."""
    eventually(lambda: service.value("SELECT count(*) FROM memory_api.gateways") == 2)
    return pushing


def test_each_read_credential_hears_of_its_owners_change_and_no_one_else_does(service, user, url):
    key, path = service.new_key("memory:read", owner=user.owner), user.path("watch")
    with ExitStack() as held:
        replies = (user.get(path), service.get(path, user.bearer()), key.get(path))
        sockets = [held.enter_context(open_socket(reply)) for reply in replies]
        stranger = held.enter_context(watch(service.new_user()))
        user.store()

        assert [hears(socket) for socket in sockets] == [True] * 3
        assert service.value("SELECT count(*) FROM memory_api.outbox") == 0
        assert not hears(stranger, 0.3)
    eventually(lambda: service.value(SOCKETS) == 0)


def test_only_a_reader_of_the_owner_gets_a_ticket(service, user):
    path = user.path("watch")
    statuses = [service.get(path), service.new_user().get(path), user.get(f"{path}?x=1")]
    statuses.append(service.new_key("memory:write", owner=user.owner).get(path))
    assert [reply.status_code for reply in statuses] == [401, 403, 400, 403]


def test_a_ticket_works_once_within_a_minute_and_is_in_no_log(service, user, url):
    started, reply = time.monotonic(), user.get(user.path("watch"))
    [left] = [service.redis.ttl(key) for key in service.redis.keys("ticket:*")]
    assert 59 - (time.monotonic() - started) <= left <= 60
    with open_socket(reply):
        assert refusal(reply) == 401
    assert reply.json()["url"].partition("=")[2] not in str(service.logs)


def test_many_changes_share_at_most_one_signal_a_second_and_the_last_has_one(user, url):
    with watch(user) as socket:
        started, signals = time.monotonic(), 0
        for _ in range(40):
            signals += hears(socket, 0.04)
            user.store()
        assert hears(socket)
        assert signals <= time.monotonic() - started


@pytest.mark.parametrize("event", ["expiry", "truncation", "resync", "an owner's resync"])
def test_what_no_writer_announces_is_signalled_too(service, user, url, event):
    user.store(expires_at=service.now() + timedelta(seconds=8))
    user.walk()
    eventually(lambda: not service.value("SELECT count(*) FROM memory_api.stirrings"))
    with watch(user) as socket:
        assert not hears(socket, 0.3)
        {
            "expiry": lambda: service.pass_time(seconds=8),
            "truncation": lambda: service.db.execute("TRUNCATE vector_entries"),
            "resync": lambda: service.operate("resync"),
            "an owner's resync": lambda: service.operate("resync", owner=user.owner),
        }[event]()
        assert hears(socket, 5)


@pytest.mark.parametrize(
    "ending", ["delegate key", "account", "token", "token secret", "key", "key's secret", "role"]
)
def test_a_credential_that_has_ended_gets_no_signal_after_30_seconds(
    service, user, url, wait, ending
):
    key = service.new_key("memory:read", owner=user.owner)
    if ending == "role":
        team = service.operate("create_team", name="t")["team_id"]
        service.operate("set_member", team=team, member=user.owner, role="viewer")
        user = User(service, team, None, None)
    path = user.path("watch")
    if ending == "delegate key":
        reply = user.get(path)
    elif ending in ("account", "token", "token secret"):
        life = 29 if ending == "token" else 900
        reply = service.get(path, user.bearer(expires_at=int(time.time()) + life))
    else:
        reply = key.get(path)
    with open_socket(reply) as socket:
        user.store()
        assert hears(socket)
        {
            "delegate key": lambda: service.ledger.revoke_key(user.account_id, user.public_key),
            "account": lambda: service.ledger.set_active(user.account_id, False),
            "token": lambda: None,
            "token secret": lambda: service.configure(OWNER_TOKEN_SECRET="another" * 8),
            "key": lambda: service.operate("revoke_key", key_id=key.key_id),
            "key's secret": lambda: service.operate(
                "replace_key", key_id=key.key_id, keep_issued=True
            ),
            "role": lambda: service.operate("remove_member", team=user.owner, member=key.owner),
        }[ending]()
        wait(30)
        user.store()
        with pytest.raises(ConnectionClosed):
            socket.recv(10)


def test_an_owners_sockets_are_limited_and_dead_ones_make_room(service, user, url, monkeypatch):
    monkeypatch.setattr(connecting, "MOST_SOCKETS", 2)
    with watch(user), watch(service.new_user()):
        service.db.execute(
            "INSERT INTO memory_api.watchers (id, gateway, owner, created_at, credential)"
            " SELECT 'gone', gateway, owner, now() - interval '1 hour', credential"
            " FROM memory_api.watchers WHERE owner = %s",
            (user.owner,),
        )
        assert refusal(user.get(user.path("watch"))) == 429
        eventually(lambda: service.value(SOCKETS) == 2)
        with watch(user) as socket:
            user.store()
            assert hears(socket)


def test_a_client_that_speaks_is_closed_and_another_path_has_no_socket(user, url):
    with watch(user) as socket:
        socket.send("hello")
        with pytest.raises(ConnectionClosed):
            socket.recv(10)
    reply = user.get(user.path("watch"))
    reply._content = reply.content.replace(b"/v1/socket", b"/health")
    assert refusal(reply) == 404


def test_a_socket_that_the_database_has_forgotten_is_closed(service, user, url):
    with watch(user) as socket:
        with service.db.transaction():
            service.pass_time(minutes=1)
            assert service.value("SELECT routines.purge_sockets()") == 1
        with pytest.raises(ConnectionClosed):
            socket.recv(10)


def test_forgotten_sockets_are_closed_together_and_one_that_fails_keeps_none_open(service):
    held = {str(n) for n in range(notifier.CLOSES_AT_ONCE * 2)}
    together = threading.Barrier(notifier.CLOSES_AT_ONCE)

    def close(socket_id):
        together.wait(10)
        if socket_id == "0":
            raise OSError
        held.remove(socket_id)

    sockets = SimpleNamespace(name="g", is_a_process=False, held=held.copy, close=close)
    counts = notifier.Notifier(lambda: service.database_url, sockets).run(threading.Event(), 60)
    assert (held, counts) == ({"0"}, {"NotifierFailures": 1})


def test_a_round_reads_no_more_with_20000_idle_watchers(service, user):
    add = (
        "INSERT INTO memory_api.watchers (id, gateway, owner, created_at)"
        " SELECT n, 'g', n, now() FROM generate_series(%s::int, %s::int) n"
    )
    service.db.execute("SELECT routines.begin_round('g', false)")
    service.db.execute("SELECT routines.add_socket('s', 'g', %s, NULL, NULL, 9)", (user.owner,))
    statements = (
        "begin_round('g', false)",
        "spread_stirrings()",
        "claim_signals('g', false, 9, 0)",
    )

    def cost():
        user.store()
        service.publish()
        user.store()
        return sum(blocks_read(service.db, f"SELECT routines.{each}") for each in statements)

    service.db.execute(add, (1, 10))
    few = min(cost(), cost())
    service.db.execute(add, (11, 20_000))
    assert min(cost(), cost()) <= few + 25


def run_on_lambda(seconds):
    return handler_of("notifier")({}, LambdaContext("notifier", 2 * seconds))


def test_on_lambda_the_first_socket_starts_a_notifier_that_stays_while_anyone_watches(
    service, user
):
    with websocket_api(service) as api:
        service.configure(NOTIFIER_FUNCTION="notifier")
        run_on_lambda(600)
        running = threading.Thread(target=run_on_lambda, args=(600,))
        with watch(user) as socket, watch(user):
            [(method, path, headers)] = api.calls
            assert (method, path) == ("POST", "/2015-03-31/functions/notifier/invocations")
            assert headers[b"x-amz-invocation-type"] == b"Event"
            user.store()
            running.start()
            assert hears(socket)
            assert b"/execute-api/aws4_request" in api.calls[-1][2][b"authorization"]
        running.join()
    assert service.logs[-1]["SignalsSent"] in (1, 2)


def test_a_socket_that_is_gone_is_forgotten_but_not_during_its_handshake(service, user):
    with websocket_api(service), watch(user):
        service.db.execute("UPDATE memory_api.watchers SET id = 'not yet open'")
        user.store()
        run_on_lambda(0.5)
        assert service.value(SOCKETS) == 1
        service.pass_time(seconds=notifier.HANDSHAKE_SECONDS)
        run_on_lambda(600)
        assert service.value(SOCKETS) == 0


def test_maintenance_reports_a_notifier_that_is_not_running(service, user):
    with websocket_api(service), watch(user):
        run_on_lambda(0.2)
        service.new_user().store()
        service.publish()
        service.pass_time(minutes=5)
        user.store()
        assert maintain(database(), 5)["SignalLag"] < 45
        service.pass_time(minutes=1)
        assert 60 <= maintain(database(), 5)["SignalLag"] < 120
        run_on_lambda(1)
        assert maintain(database(), 5)["SignalLag"] == 0
        service.pass_time(hours=2)
        assert maintain(database(), 5)["SocketsPurged"] == 1
