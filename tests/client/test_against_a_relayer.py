"""The client against a mock of the upstream relayer."""

import random
import time

import httpx
import pytest

from memory_api_client import Deletion, Memory, Resync, errors
from tests.client.copies import counts, query
from tests.client.relayer import OWNER, text


def copy(path="copy.db"):
    rows = query(path, "SELECT memory_id, namespace_id, size FROM memories")
    return {memory_id: tuple(rest) for memory_id, *rest in rows}


def test_only_the_specifications_parameters_are_sent(relayer):
    for name in "abcde":
        relayer.store(name, namespace=name)
    client = relayer.client(page_size=2)
    client.sync("copy.db")

    assert client.owner == OWNER
    assert copy() == relayer.holds()
    assert relayer.parameters == {"limit", "updated_after"}


def test_a_resync_with_a_null_cursor_starts_from_nothing(relayer):
    relayer.store("kept")
    relayer.store("purged", namespace="old")
    client = relayer.client()
    client.sync("copy.db")
    changes = client.changes()
    list(changes)
    relayer.delete("purged")
    relayer.let_a_month_pass()

    assert client.sync("copy.db").resynced
    assert (copy(), counts("copy.db")) == (relayer.holds(), {"default": 1})
    assert [type(change) for change in changes] == [Resync, Memory]


def test_a_first_page_of_only_tombstones_has_no_cursor_and_loses_nothing(relayer):
    relayer.store("gone")
    relayer.delete("gone")
    client = relayer.client()
    assert client.sync("copy.db").deleted == 0
    relayer.store("new")
    client.sync("copy.db")

    assert copy() == relayer.holds()


def test_an_id_in_both_lists_ends_as_its_later_event(relayer):
    relayer.store("other")
    relayer.store("raced")
    relayer.between_reads = lambda: "raced" in relayer.rows and relayer.delete("raced")
    client = relayer.client()
    changes = [(type(change), change.memory_id) for change in client.changes()]
    assert changes == [(Memory, "other"), (Deletion, "raced")]

    # "…:01Z" sorts after "…:01.5Z" as text, and is earlier.
    relayer.between_reads = lambda: None
    relayer.store("revived")
    relayer.rows["revived"] = 3, *relayer.rows["revived"][1:]
    relayer.tombstones = {"revived": (2, "default")}
    assert text(2) > text(3)
    assert [memory.memory_id for memory in client.memories()] == ["other", "revived"]


def test_the_filter_holds_though_the_relayer_ignores_it_and_leaves_no_tombstone(relayer):
    for memory_id, namespace in {"stays": "work", "leaves": "work", "other": "home"}.items():
        relayer.store(memory_id, namespace)
    client = relayer.client()
    client.sync("copy.db", "work")
    assert set(copy()) == {"stays", "leaves"}

    relayer.store("leaves", "home")
    client.sync("copy.db", "work")
    assert (set(copy()), counts("copy.db")) == ({"stays"}, {"work": 1})


@pytest.mark.parametrize("namespace", [None, "a"])
def test_a_move_corrects_the_totals_though_namespaces_take_several_pages(relayer, namespace):
    for number, name in enumerate("aabcde"):
        relayer.store(str(number), name)
    client = relayer.client(page_size=2)
    client.sync("copy.db", namespace)
    relayer.store("0", "b")
    client.sync("copy.db", namespace)

    assert counts("copy.db")["a"] == 1


@pytest.mark.parametrize("existing", [0, 1, 5])
def test_a_cursor_from_now_skips_what_exists_though_the_relayer_ignores_start(relayer, existing):
    for number in range(existing):
        relayer.store(f"old{number}")
    client = relayer.client(page_size=2)
    cursor = client.cursor_from_now()
    relayer.store("new")

    assert [change.memory_id for change in client.changes(cursor)] == ["new"]


def test_a_memory_turns_expired_in_the_copy_though_it_is_never_sent_again(relayer, wait):
    for memory_id, seconds in {"soon": 600, "later": 6000}.items():
        moment = time.strftime("%Y-%m-%dT%H:%M:%S.120Z", time.gmtime(time.time() + seconds))
        relayer.store(memory_id, expires_at=moment)
    client = relayer.client()
    client.sync("copy.db")
    wait(1000)

    assert client.sync("copy.db").received == 0
    statuses = dict(query("copy.db", "SELECT memory_id, status FROM memories"))
    assert statuses == {"soon": "expired", "later": "active"}


@pytest.mark.parametrize("namespace", [None, "a"])
@pytest.mark.parametrize("seed", range(10))
def test_the_copy_equals_the_relayer_after_any_history(relayer, seed, namespace):
    chance = random.Random(seed)

    def write():
        memory_id = str(chance.randrange(25))
        if memory_id in relayer.rows and chance.random() < 0.5:
            relayer.delete(memory_id)
        else:
            relayer.store(memory_id, chance.choice("abc"), chance.randrange(100))

    with relayer.client(page_size=3).replica("copy.db", namespace) as replica:
        for _ in range(12):
            for _ in range(chance.randrange(20)):
                write()
            if chance.random() < 0.15:
                relayer.let_a_month_pass()
            replica.sync(lambda report: report.has_more and write())

            assert copy() == relayer.holds(namespace)
            assert sum(counts("copy.db").values()) == len(relayer.holds(namespace))


@pytest.mark.parametrize(
    "page",
    [
        {"memories": [], "has_more": True, "next_cursor": None},
        {"memories": [], "has_more": True, "next_cursor": "same"},
        {"memories": [], "has_more": False, "next_cursor": None, "must_resync": True},
        {"memories": [{"memory_id": "no other field"}], "has_more": False},
        "a login page",
    ],
)
def test_a_server_that_breaks_the_rules_is_an_error_and_not_a_loop(relayer, page):
    relayer.handle_request = lambda _: httpx.Response(200, json=page)
    with pytest.raises(errors.UnexpectedReply):
        list(relayer.client(owner=OWNER).memories())
