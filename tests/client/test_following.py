"""`follow()` and `sync --watch`, with a socket and without one."""

import json
import os
import subprocess
import threading
import time

import pytest

from memory_api_client import Client, DelegateKey, Deletion, errors, following
from tests.support.command import PROGRAM, eventually

SOCKETS = "SELECT count(*) FROM memory_api.watchers"


@pytest.fixture
def sleeps():
    """Here the pauses are real."""


def client_of(url, user, **options):
    return Client(url, DelegateKey(bytes(user.key).hex(), user.account_id), **options)


def later(action):
    """Once the follower has begun to wait."""
    threading.Timer(0.5, action).start()


def requests_to(service, route):
    return sum(line.get("route", "").endswith(route) for line in service.logs)


def test_it_gives_what_there_is_and_then_each_change_with_no_timer(service, user, pushing):
    user.store("old")
    with client_of(pushing, user) as client:
        followed = client.follow(interval=600)
        changes = iter(followed)
        assert next(changes).memory_id == "old"
        later(lambda: user.store("new"))
        assert next(changes).memory_id == "new"
        later(lambda: user.delete("old"))
        assert isinstance(next(changes), Deletion)
        changes.close()
        assert [change.memory_id for change in client.changes(followed.cursor)] == ["old"]
    assert requests_to(service, "/watch") == 1
    eventually(lambda: service.value(SOCKETS) == 0)


def test_it_polls_while_sockets_are_blocked_and_connects_when_they_are_not(service, user, pushing):
    address = os.environ["SOCKETS_URL"]
    service.configure(SOCKETS_URL=address.replace("socket", "blocked"))
    with client_of(pushing, user) as client:
        changes = iter(client.follow(interval=0.05))
        later(lambda: user.store("polled"))
        assert next(changes).memory_id == "polled"
        assert requests_to(service, "/watch") < 4 < requests_to(service, "/memories")

        def once_connected():
            eventually(lambda: service.value(SOCKETS))
            user.store("pushed")

        service.configure(SOCKETS_URL=address)
        later(once_connected)
        assert next(changes).memory_id == "pushed"
        changes.close()


def test_it_replaces_a_socket_that_missed_a_change(service, user, pushing, monkeypatch):
    monkeypatch.setattr(following, "SAFETY_SECONDS", 1)
    user.store("first")
    with client_of(pushing, user) as client:
        changes = iter(client.follow(interval=0.05))
        next(changes)
        time.sleep(1)
        service.db.execute("DELETE FROM memory_api.watchers")
        later(lambda: user.store("unsignalled"))
        assert next(changes).memory_id == "unsignalled"
        threading.Timer(2, user.store).start()
        next(changes)
        assert service.value(SOCKETS) == 1
        changes.close()


def test_it_slows_down_before_its_budget_is_gone(service, user, pushing, monkeypatch):
    service.configure(READ_API_RATE_LIMIT_PER_MINUTE=20)
    pauses = []
    clock = type("Clock", (), {"sleep": lambda seconds: pauses.append(seconds) or user.store()})
    monkeypatch.setattr("memory_api_client.waiting.time", clock)
    user.store()
    for _ in range(14):
        user.get()
    with client_of(pushing, user) as client:
        changes = iter(client.follow(interval=7))
        assert next(changes) != next(changes)
        changes.close()
    assert pauses == [7]


def test_it_ends_when_its_credential_does(service, user, pushing, wait):
    user.store()
    with client_of(pushing, user) as client:
        changes = iter(client.follow(interval=600))
        next(changes)
        service.ledger.revoke_key(user.account_id, user.public_key)
        wait(30)
        user.store()
        with pytest.raises(errors.CredentialRefused):
            next(changes)


def test_sync_watch_applies_a_change_long_before_its_interval(user, pushing, tmp_path):
    command = [*PROGRAM, "sync", tmp_path / "copy.db", "--watch", "--interval", "600", "--json"]
    credential = {"MEMORY_API_URL": pushing, "MEMORY_API_OWNER_TOKEN": user.token()}
    with subprocess.Popen(command, env=os.environ | credential, stdout=subprocess.PIPE) as watching:
        assert json.loads(watching.stdout.readline())["memories"] == 0
        user.store()
        assert json.loads(watching.stdout.readline())["memories"] == 1
        watching.terminate()
    assert watching.returncode == 0
