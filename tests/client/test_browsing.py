"""`browse`, `memory` and `summary`, in the library and in the commands."""

import json
from datetime import UTC, datetime

import httpx
import msgspec
import pytest

from memory_api.feed import browsing
from memory_api_cli.commands.summary import summarise
from memory_api_client import errors


def test_browse_pages_in_order_and_asks_for_no_more_than_it_needs(connect, user, wire):
    for day in range(1, 8):
        user.store(f"m{day}", created_at=f"2026-01-0{day}Z", expires_at=f"2090-01-0{9 - day}Z")
    client = connect(page_size=3)

    def ids(*order, **filters):
        return "".join(memory.memory_id[1] for memory in client.browse(*order, **filters))

    assert (ids(limit=4), wire.count("/browse")) == ("7654", 2)
    assert (ids(), ids("oldest"), ids(limit=0), ids(namespace="x")) == (
        "7654321",
        "1234567",
        "",
        "",
    )
    assert ids("expiring", status="active", expires_before=datetime(2090, 1, 4, tzinfo=UTC)) == "76"
    with pytest.raises(errors.ConfigurationError, match="agent_id is None"):
        next(client.browse(agent_id=None))
    with pytest.raises(errors.InvalidRequest, match="order must be"):
        ids("biggest")


def test_browse_stops_if_the_cursor_stays_put(connect, wire):
    client = connect()
    assert client.owner
    stuck = {"memories": [], "has_more": True, "next_cursor": "same"}
    wire.before = lambda _: httpx.Response(200, json=stuck)
    with pytest.raises(errors.UnexpectedReply):
        list(client.browse())


def test_one_memory_is_found_by_any_id(connect, user):
    client = connect()
    for memory_id in (user.store(), user.store("é ?#%41")):
        assert client.memory(memory_id).memory_id == memory_id
    with pytest.raises(errors.NotFound, match="memory not found"):
        client.memory("absent")
    with pytest.raises(errors.ConfigurationError):
        client.memory("..")


def test_the_summary_has_all_that_the_route_gives(connect, user):
    user.store(agent_id=user.public_key.hex(), expires_at="2090-01-01Z")
    given = json.loads(msgspec.json.encode(connect().summary(with_namespaces=True)))
    assert given == user.page("summary", include="namespaces")
    assert connect().summary().namespaces is None


def test_the_command_reads_no_memory_and_says_what_a_walk_would(connect, user, wire, monkeypatch):
    for number, agent_id in enumerate((user.public_key.hex(), "ab" * 32, "hermes", "hermes", None)):
        expires_at = f"{2000 + 30 * number}-01-01Z"
        user.store(agent_id=agent_id, namespace=f"n{number % 2}", expires_at=expires_at)
    quick = summarise(connect(), None)
    assert (quick["total"]["memories"], wire.count("/memories")) == (5, 0)

    # The route's lists are cut short, so the command has to count for itself.
    monkeypatch.setattr(browsing, "LONGEST_LIST", 2)
    assert summarise(connect(), None) == quick
    assert wire.count("/memories")


def test_the_command_counts_for_itself_against_a_relayer(relayer):
    relayer.store("a", "work", size=5)
    relayer.store("b", "work", size=7, expires_at="2001-01-01T00:00:00Z")
    [work] = summarise(relayer.client(), None)["namespaces"]
    assert (work["name"], work["memories"], work["size"], work["expired"]) == ("work", 2, 12, 1)


def test_get_takes_the_routes_short_names(run, user):
    user.store("a")
    for path in ("browse?order=oldest", "summary", "memories/a"):
        assert run("get", path).exit_code == 0
