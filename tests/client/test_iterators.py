"""Namespaces, memories and changes, against the real handlers."""

from itertools import islice

import msgspec
import pytest

from memory_api_client import Deletion, Memory, Resync, errors


def test_memories_and_namespaces_have_the_apis_fields_and_values(user, connect):
    user.store(namespace="b", agent_id="007", end_epoch=9, expires_at="2001-01-01T00:00:00.12Z")
    user.store(namespace="a", importance=0.9, blob_size_bytes=2**62)
    client = connect(page_size=1)

    assert msgspec.to_builtins(list(client.memories())) == user.page()["memories"]
    assert (
        msgspec.to_builtins(list(client.namespaces()))
        == user.page("namespaces")["namespaces"][::-1]
    )


def test_rows_changed_mid_walk_come_once_and_current(user, connect, wire):
    for name in "abcdef":
        user.store(name, namespace=name)

    def change():
        user.store("a", blob_id="seen, then changed")
        user.store("f", blob_id="changed before it was seen")
        user.delete("b")

    wire.on_request("/memories", 2, change)
    client = connect(page_size=2)
    found = [(memory.memory_id, memory.blob_id) for memory in client.memories()]
    assert sorted(found) == sorted((name, row[1]) for name, row in user.rows().items())

    wire.on_request("/namespaces", 2, lambda: user.store_many(1, "c") or user.store_many(1, "b"))
    found = [(each.name, each.memory_count) for each in client.namespaces()]
    assert found == [(name, len(user.rows(name))) for name in "abcdef"]


def test_namespaces_start_again_when_their_cursor_goes_out_of_date(service, user, connect, wire):
    for name in "abc":
        user.store(namespace=name)
    wire.on_request("/namespaces", 2, lambda: service.operate("resync") and None)
    assert [each.name for each in connect(page_size=2).namespaces()] == ["a", "b", "c"]


def test_changes_go_on_from_their_cursor(service, user, connect, wire):
    user.store("old")
    client = connect()
    changes = client.changes(client.cursor_from_now())
    assert list(changes) == []

    user.store("new")
    user.delete("old")
    requests = len(wire.requests)
    assert [(type(each), each.memory_id) for each in changes] == [
        (Memory, "new"),
        (Deletion, "old"),
    ]
    assert len(wire.requests) == requests + 1

    service.operate("resync")
    assert next(iter(changes)) == Resync()
    assert list(changes)[:2] == [Resync(), *client.memories()]


@pytest.mark.parametrize("taken", range(1, 6))
def test_a_cursor_stored_at_any_moment_skips_nothing(user, connect, taken):
    for name in "abcde":
        user.store(name)
    changes = connect(page_size=2).changes()
    # The last one taken was not dealt with.
    seen = {change.memory_id for change in list(islice(changes, taken))[:-1]}
    user.store("e", blob_id="falls out of the walk")
    seen |= {change.memory_id for change in connect(page_size=2).changes(changes.cursor)}
    assert seen == set("abcde")


@pytest.mark.parametrize("name", ["a b+c&d=%20#/?", " família 記憶 "])
def test_any_namespace_can_be_the_filter(user, connect, name):
    wanted = user.store(namespace=name)
    user.store(namespace="other")
    assert [change.memory_id for change in connect().changes(namespace=name)] == [wanted]


def test_a_cursor_of_another_filter_is_an_error(connect):
    client = connect()
    with pytest.raises(errors.InvalidCursor):
        list(client.changes(client.cursor_from_now("work"), "home"))
