"""What is tried again, when, and for how long."""

import time
from email.utils import formatdate

import httpx
import pytest

from memory_api_client import ApiKey, Client, errors


def lost_reply():
    raise httpx.ReadError("reset")


@pytest.mark.parametrize(
    ("failure", "least", "most"),
    [
        (lambda: httpx.Response(429, headers={"retry-after": "60"}), 60, 60),
        (lambda: httpx.Response(503, headers={"retry-after": "5"}, text="upstream"), 5, 5),
        (lambda: httpx.Response(401, headers={"retry-after": "30"}), 30, 30),
        (
            lambda: httpx.Response(503, headers={"retry-after": formatdate(time.time() + 90)}),
            30,
            90,
        ),
        (lambda: httpx.Response(429, headers={"retry-after": "soon"}), 0.1, 1),
        (lambda: httpx.Response(502, html="<h1>Bad gateway</h1>"), 0.1, 1),
        (lost_reply, 0.1, 1),
    ],
)
def test_a_passing_failure_is_waited_out_and_the_retry_signed_afresh(
    connect, wire, sleeps, failure, least, most
):
    # The server sees the first attempt, so that its nonce is used up.
    wire.before = lambda request: len(wire.requests) == 1 and wire.deliver(request) and failure()
    assert connect().owner
    [pause] = sleeps
    assert least <= pause <= most


def test_a_spent_budget_is_waited_for_until_patience_runs_out(service, connect, sleeps):
    service.configure(READ_API_RATE_LIMIT_PER_MINUTE=2)
    told = []
    client = connect(patience=150, on_retry=lambda failure, pause: told.append(failure.status))
    with pytest.raises(errors.RateLimited) as raised:
        client.agents()

    assert (sleeps, told, raised.value.retry_after) == ([60, 60], [429, 429], 60)


def test_pages_wait_for_an_attach_that_is_still_copying(service, user, connect, sleeps):
    stored = user.store()
    attachment = service.value("SELECT attachment FROM memory_api.state")
    change = "UPDATE memory_api.state SET attachment = %s"
    service.db.execute(change, ("copying",))
    client = connect(on_retry=lambda *_: service.db.execute(change, (attachment,)))

    assert [memory.memory_id for memory in client.memories()] == [stored]
    assert sleeps == [5]


def test_a_server_that_is_not_there_is_reported_within_seconds(connect, wire, sleeps):
    def refuse(request):
        raise httpx.ConnectError("refused")

    wire.before = refuse
    with pytest.raises(errors.Unreachable, match="Check the URL"):
        connect().agents()
    assert 1 < sum(sleeps) < 5


def test_a_credential_does_not_follow_a_redirect(connect, wire):
    wire.before = lambda _: httpx.Response(307, headers={"location": "http://127.0.0.1:2/"})
    with pytest.raises(errors.InvalidRequest, match="redirects"):
        connect().agents()
    assert len(wire.requests) == 1


def test_a_servers_words_cannot_drive_the_terminal(connect, wire):
    wire.before = lambda _: httpx.Response(400, json={"error": "\x1b[2Jno"})
    with pytest.raises(errors.InvalidRequest, match=r"400: \\x1b\[2Jno"):
        connect().agents()


@pytest.mark.parametrize(
    "url",
    ["", "localhost:8000", "ftp://localhost", "http://a:b@localhost", "http://localhost/?a",
     "http://localhost:99999", "http://localhost:x", "http://local host"],
)  # fmt: skip
def test_a_url_that_cannot_be_right_is_refused_at_once(url):
    with pytest.raises(errors.ConfigurationError, match="URL"):
        Client(url, ApiKey("key"))
