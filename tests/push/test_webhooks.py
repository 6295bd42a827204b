"""Webhooks, to receivers on loopback and with a stubbed resolver."""

import json
import ssl
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest
import trustme
from standardwebhooks import Webhook

from memory_api.push import delivery, endpoints, notifier
from memory_api.web import outbound
from memory_api_cli.server.application import LambdaContext, handler_of
from tests.support.clocks import StoppedClock
from tests.support.command import eventually, run
from tests.support.listeners import Receiver, pushing_server, websocket_api
from tests.support.service import User


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(notifier, "UNWATCHED_ROUND_SECONDS", 0.05)


@pytest.fixture
def key(service, user):
    return service.new_key("webhooks:manage", owner=user.owner)


@pytest.fixture
def receiver(service, pushing):
    eventually(lambda: service.value("SELECT count(*) FROM memory_api.gateways") == 2)
    with Receiver() as receiver:
        yield receiver


def make(key, url, **more):
    reply = key.post("/v1/webhooks", {"url": url, **more})
    assert reply.status_code == 201, reply.text
    return reply.json()


def state(key, **params):
    return key.get("/v1/webhooks", **params).json()["webhooks"][-1]


def fail_once_more(service, key, receiver):
    """Moves on to the next attempt, and gives how long its wait was."""
    waiting = state(key)
    due, failed = (datetime.fromisoformat(waiting[n]) for n in ("next_attempt_at", "last_error_at"))
    service.pass_time(seconds=(due - service.now()).total_seconds())
    eventually(
        lambda: state(key) != waiting and state(key)["last_error_at"] != waiting["last_error_at"]
    )
    return (due - failed).total_seconds()


def test_a_delivery_is_signed_and_listed_and_none_follows_a_delete(service, user, key, receiver):
    made = make(key, f" {receiver.url.replace('http', 'HTTP')}?token=s3cret#part ")
    assert (made["url"], state(key)["last_delivery_at"]) == (f"{receiver.url}?token=s3cret", None)
    user.store()
    eventually(lambda: state(key)["last_delivery_at"])

    [(headers, body)] = receiver.deliveries
    event = Webhook(made["secret"]).verify(body, headers)
    assert datetime.fromisoformat(event.pop("timestamp")) < service.now()
    assert event == {"type": "feed.changed", "data": {"owner": user.owner}}
    assert made["secret"] not in json.dumps([state(key), service.logs])
    assert "s3cret" not in json.dumps(service.logs)

    path, stranger = f"/v1/webhooks/{made['id']}", service.new_key("webhooks:manage")
    assert stranger.get("/v1/webhooks").json() == {"webhooks": []}
    assert [each.request("DELETE", path).status_code for each in (stranger, key, key)] == [
        404,
        200,
        404,
    ]
    actions = service.value("SELECT array_agg(action) FROM memory_api.audit WHERE action ~ 'hook'")
    assert sorted(actions) == ["webhook.create", "webhook.delete"]


def test_retries_follow_the_standard_with_one_id_and_then_it_is_disabled(
    service, user, key, receiver
):
    receiver.answer = lambda *_: (302, {"location": receiver.url})
    make(key, receiver.url)
    user.store()
    eventually(lambda: state(key)["status"] == "retrying")

    for seconds in (5, 300, 1800, 7200, 18_000, 36_000, 50_400, 72_000, 86_400):
        user.store()
        assert seconds <= fail_once_more(service, key, receiver) <= 1.2 * seconds
    assert (state(key)["status"], state(key)["last_error"]) == (
        "disabled",
        "The receiver answered 302.",
    )
    assert len(receiver.deliveries) == 10
    assert len({(headers["webhook-id"], body) for headers, body in receiver.deliveries}) == 1

    make(key, receiver.url)
    assert [each["status"] for each in key.get("/v1/webhooks").json()["webhooks"]] == ["active"]


@pytest.mark.parametrize(("asked", "least"), [("80000", 80_000), ("soon", 5), ("9" * 400, 5)])
def test_retry_after_is_honoured_and_a_410_disables(service, user, key, receiver, asked, least):
    answers = iter([(429, {"retry-after": asked}), (410, {})])
    receiver.answer = lambda *_: next(answers)
    make(key, receiver.url)
    user.store()
    eventually(lambda: state(key)["status"] == "retrying")

    assert least <= fail_once_more(service, key, receiver) <= 86_400
    assert state(key)["status"] == "disabled"


def test_receivers_that_hang_delay_no_other_owners(service, user, key, receiver):
    released = threading.Event()
    with Receiver() as hanging:
        hanging.request_queue_size = 64
        hanging.answer = lambda *_: (released.wait(60) and 204, {})
        for slow in (service.new_user() for _ in range(4)):
            for n in range(endpoints.MOST_WEBHOOKS):
                service.operate("add_webhook", owner=slow.owner, url=f"{hanging.url}/{n}")
            slow.store()
        eventually(lambda: len(hanging.deliveries) >= 30)
        make(key, receiver.url)
        user.store()
        eventually(lambda: state(key)["last_delivery_at"])
        assert not any(each["last_error"] for each in service.operate("list_webhooks")["webhooks"])
        released.set()


def test_slow_receivers_never_fill_the_quick_ones_places(service, user, key, monkeypatch):
    monkeypatch.setattr(notifier, "WEBHOOKS_AT_ONCE", 1)
    monkeypatch.setattr(delivery, "SLOW_SECONDS", 0.5)
    released, slow_user = threading.Event(), service.new_user()
    with pushing_server(service), Receiver() as slow, Receiver() as quick:
        slow.answer = lambda *_: (time.sleep(0.6) or 204, {})
        service.operate("add_webhook", owner=slow_user.owner, url=slow.url)
        slow_user.store()
        eventually(lambda: service.value("SELECT is_slow FROM memory_api.watchers"))
        slow.answer, before = lambda *_: (released.wait(60) and 204, {}), len(slow.deliveries)
        slow_user.store()
        eventually(lambda: len(slow.deliveries) > before)

        make(key, quick.url)
        user.store()
        eventually(lambda: state(key)["last_delivery_at"])
        assert not service.value("SELECT max(last_error) FROM memory_api.watchers")
        released.set()


def test_a_notifier_that_is_ending_hands_on_each_signal_as_it_finishes(
    service, user, key, monkeypatch
):
    clock = StoppedClock(monkeypatch, notifier)
    first, second = threading.Event(), threading.Event()
    with websocket_api(service), Receiver() as slow, Receiver() as quick:
        slow.answer = lambda *_: (second.wait(60) and 204, {})
        quick.answer = lambda *_: (first.wait(60) and 204, {})
        make(key, slow.url), make(key, quick.url)
        with ThreadPoolExecutor() as thread:
            thread.submit(handler_of("notifier"), {}, LambdaContext("notifier", 1))
            eventually(lambda: slow.deliveries and quick.deliveries)
            clock.move(1)
            # Lets its last round end first.
            time.sleep(0.3)
            first.set()
            eventually(lambda: state(key)["last_delivery_at"])
            second.set()


def test_a_receiver_that_never_answers_is_given_up_on(user, key, receiver, monkeypatch):
    monkeypatch.setattr(delivery, "SECONDS", 0.3)
    released = threading.Event()
    receiver.answer = lambda *_: (released.wait(60) and 204, {})
    make(key, receiver.url)
    user.store()
    eventually(lambda: state(key)["last_error"])
    released.set()
    assert state(key)["status"] == "retrying"


@pytest.mark.parametrize(
    ("url", "found"),
    [
        ("https://hooks.example/", ["127.0.0.1"]),
        ("https://hooks.example/", ["93.184.216.34", "10.0.0.1"]),
        ("https://hooks.example/", ["::ffff:127.0.0.1"]),
        ("https://hooks.example/", []),
        ("http://hooks.example/", ["93.184.216.34"]),
        ("https://me:pw@hooks.example/", ["93.184.216.34"]),
        ("hooks.example", ["93.184.216.34"]),
        ("ftp://hooks.example/", ["93.184.216.34"]),
        ("https://hooks.example:99999/", ["93.184.216.34"]),
    ],
)
def test_only_https_to_a_public_address_is_taken(key, monkeypatch, url, found):
    monkeypatch.setattr(outbound, "resolve", lambda *_: found)
    assert key.post("/v1/webhooks", {"url": url}).status_code == 400


def test_each_delivery_checks_the_address_and_the_certificate(
    service, user, key, pushing, monkeypatch, tmp_path
):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("hooks.example").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    # Nothing listens at the first.
    monkeypatch.setattr(outbound, "resolve", lambda *_: ["127.0.0.2", "127.0.0.1"])
    receiver = Receiver()
    receiver.socket = context.wrap_socket(receiver.socket, server_side=True)
    with receiver:
        make(key, f"https://hooks.example:{receiver.server_port}/")
        user.store()
        eventually(lambda: "certificate" in str(state(key)["last_error"]))

        service.configure(SSL_CERT_FILE=tmp_path / "ca.pem", WEBHOOK_ALLOWED_NETWORKS="")
        fail_once_more(service, key, receiver)
        assert ("public address" in state(key)["last_error"], receiver.deliveries) == (True, [])

        service.configure(WEBHOOK_ALLOWED_NETWORKS="::1, 127.0.0.1/30")
        service.pass_time(minutes=10)
        eventually(lambda: state(key)["status"] == "active")


def test_a_repeated_request_makes_one_and_an_owner_has_ten(key, receiver):
    with ThreadPoolExecutor(6) as threads:
        replies = threads.map(lambda _: key.post("/v1/webhooks", {"url": receiver.url}), range(6))
        assert sorted(reply.status_code for reply in replies) == [201] + [409] * 5
    for n in range(9):
        make(key, f"{receiver.url}/{n}")
    assert key.post("/v1/webhooks", {"url": f"{receiver.url}/more"}).status_code == 409


@pytest.mark.parametrize("keeps", [True, False])
def test_it_ends_with_its_keys_secret_unless_that_is_kept(service, user, key, receiver, keeps):
    make(key, receiver.url)
    key.key = key.post(f"/v1/keys/{key.key_id}/replace", {"keep_issued": keeps}).json()["key"]
    assert state(key)["status"] == ("active" if keeps else "disabled")
    user.store()
    eventually(lambda: state(key)["last_delivery_at"] or state(key)["last_error_at"])
    assert len(receiver.deliveries) == keeps


def test_a_teams_webhook_needs_its_admin_for_as_long_as_it_lasts(service, key, receiver):
    team = service.operate("create_team", name="t")["team_id"]
    service.operate("set_member", team=team, member=key.owner, role="editor")
    assert key.post("/v1/webhooks", {"url": receiver.url, "team_id": team}).status_code == 403
    service.operate("set_member", team=team, member=key.owner, role="admin")
    make(key, receiver.url, team_id=team)
    User(service, team, None, None).store()
    eventually(lambda: state(key, team_id=team)["last_delivery_at"])

    service.operate("remove_member", team=team, member=key.owner)
    User(service, team, None, None).store()
    eventually(lambda: service.operate("list_webhooks")["webhooks"][0]["status"] == "disabled")
    assert len(receiver.deliveries) == 1


def test_an_operator_registers_one_for_a_walrus_owner(service, user, receiver):
    target = ("--database-url", service.database_url)
    secret = run("webhooks", "add", user.owner.upper(), receiver.url, *target).stdout.strip()
    user.store()
    eventually(lambda: "Last delivery: 2" in run("webhooks", "list", *target).stdout)
    headers, body = receiver.deliveries[0]
    assert Webhook(secret).verify(body, headers)["data"]["owner"] == user.owner

    [listed] = json.loads(run("webhooks", "list", "--json", "--owner", user.owner, *target).stdout)
    assert run("webhooks", "remove", listed["id"], *target).exit_code == 0
    assert "not found" in run("webhooks", "remove", listed["id"], *target).stderr
