"""`browse`, one memory and `summary`, held to what a walk of the feed gives."""

import random
from datetime import timedelta

import pytest

from memory_api.db.connection import database
from memory_api.feed import browsing, reading
from memory_api.maintenance.run import maintain
from memory_api.memories.reading import ListMemories
from memory_api_common.addresses import address_of
from tests.support.browsing import (
    ORDERS,
    assert_browsing_shows,
    assert_summary_is_a_recount,
    browsed,
    selected,
)
from tests.support.service import make_cursor, open_cursor

AGENTS = (None, "", "Planner", 'the "é"\\ one')


def scatter(user, chance, ids):
    """Many times are the same, so that pages end among ties."""
    now = user.service.now().replace(minute=0, second=0, microsecond=0)
    for memory_id in ids:
        lives = [None, *(now + timedelta(days=days) for days in (-40, -1, 2, 3, 9, 45, 400))]
        user.store(
            memory_id,
            namespace=chance.choice(["work", "Work", "home"]),
            agent_id=chance.choice(AGENTS),
            blob_size_bytes=chance.randrange(1000),
            created_at=now - timedelta(days=chance.randrange(12)),
            expires_at=chance.choice(lives),
        )


def assert_every_selection(user, limit):
    memories = user.walk(limit=500).all("memories")
    expiries = sorted({memory["expires_at"] for memory in memories} - {None})
    filters = [
        {},
        *({"namespace": name} for name in ("work", "absent")),
        *({"agent_id": name} for name in (AGENTS[-1], "absent")),
        *({"status": status} for status in ("active", "expired")),
        *({"expires_before": time} for time in expiries[:5]),
        {"namespace": "home", "agent_id": "Planner"},
        {"namespace": "home", "status": "active", "expires_before": expiries[-1]},
        {"agent_id": "Planner", "status": "active", "expires_before": expiries[-2]},
    ]
    for order in ORDERS:
        for only in filters:
            found = browsed(user, order=order, limit=limit, **only)
            assert found == selected(memories, order, **only), (order, only)
    assert_summary_is_a_recount(user, memories)


def test_every_order_and_filter_agrees_with_a_walk_through_changes_and_lapses(service, user):
    chance, ids = random.Random(1), ["", *(f"{letter}{n}" for letter in "aB" for n in range(60))]
    scatter(service.new_user(), chance, ["another's"])
    scatter(user, chance, ids)
    assert_every_selection(user, limit=17)

    scatter(user, chance, chance.sample(ids, 40))
    for memory_id in chance.sample(ids, 30):
        user.delete(memory_id)
    service.publish()
    service.pass_time(days=2, hours=12)
    assert_every_selection(user, limit=11)

    assert maintain(database(), 10)["LapsesPublished"] > 0
    assert_every_selection(user, limit=40)
    assert service.operate("verify")["examples"] == []


@pytest.mark.parametrize(
    "life", ["interval '200 days'", "interval '200 days' + n % 7 * '1 h'::interval"]
)
def test_a_time_that_splits_a_large_shelf_loses_no_memory(service, user, life):
    # The clocks change between these memories' writing and their expiry.
    service.db.execute(f"ALTER DATABASE {service.db.info.dbname} SET timezone = 'Europe/Berlin'")
    service.db.execute(
        "INSERT INTO vector_entries (id, owner, blob_id, created_at, expires_at)"
        f" SELECT n, '{user.owner}', 'b', written, written + {life} FROM generate_series(1, 600) n,"
        " LATERAL (SELECT '2090-01-01Z'::timestamptz + n / 2 * interval '1 min') AS time (written)"
    )
    memories = user.walk(limit=500).all("memories")
    for rank in (5, 300, 590):
        before = selected(memories, "expiring")[rank]["expires_at"]
        for order in ORDERS:
            found = browsed(user, order=order, expires_before=before)
            assert found == selected(memories, order, expires_before=before)


def test_times_at_the_calendars_ends_are_paged_like_any_other(user):
    for created in ("-infinity", "infinity", "2020-01-01"):
        for expires in ("-infinity", "infinity", None):
            user.store(created_at=created, expires_at=expires)
    memories = user.walk().all("memories")
    for order in ORDERS:
        for only in (
            {},
            {"expires_before": "0001-01-02T00:00Z"},
            {"expires_before": "9999-12-31T23:59:59.5Z"},
        ):
            assert browsed(user, order=order, limit=1, **only) == selected(memories, order, **only)
    assert_summary_is_a_recount(user, memories)


def test_shelves_are_right_after_a_detach_and_a_new_attach(service, user):
    chance, ids = random.Random(3), [str(number) for number in range(60)]
    scatter(user, chance, ids[:40])
    service.operate("detach")
    scatter(user, chance, ids[20:])
    for memory_id in ids[:10]:
        user.delete(memory_id)
    assert user.get(user.path("summary")).status_code == 503

    service.operate("attach")
    assert user.page("summary")["memory_count"] == len(user.rows()) == 50
    assert_every_selection(user, limit=20)
    assert service.operate("verify")["examples"] == []


def test_the_specified_routes_bodies_have_no_new_key(user):
    user.store()
    paging = {"next_cursor", "has_more", "snapshot_version"}
    memories, namespaces, agents = map(user.page, ("memories", "namespaces", "agents"))
    assert memories.keys() == {"memories", "deleted", "must_resync", *paging}
    assert memories["memories"][0].keys() == {
        "memory_id", "namespace_id", "blob_id", "created_at", "updated_at", "size", "agent_id",
        "package_id", "status", "end_epoch", "expires_at", "importance",
    }  # fmt: skip
    assert namespaces.keys() == {"namespaces", *paging}
    assert agents.keys() == {"agents", "snapshot_version"}
    assert agents["agents"][0].keys() == {"label", "sui_address"}


def test_an_owner_with_nothing_has_empty_pages_and_zeros(user):
    assert user.page("browse") == {"memories": [], "next_cursor": None, "has_more": False}
    assert_browsing_shows(user, [])
    assert "namespaces" not in user.page("summary")


def test_agents_memories_are_shown_without_their_text(service, user):
    agent = service.new_key("memory:write", owner=user.owner)
    note = {"content": "Ana drinks tea", "path": "ana", "agent_id": "planner"}
    memory_id = agent.post("/v1/remember", note).json()["id"]
    [memory] = user.page("browse", agent_id="planner")["memories"]
    assert [memory] == [user.page(f"memories/{memory_id}")] == user.walk().all("memories")


def test_one_memory_is_found_only_while_it_is_the_owners_and_live(service, user):
    user.store("moved", namespace="first", expires_at=service.now() + timedelta(hours=1))
    user.store("gone")
    service.new_user().store("anothers")
    assert user.page("memories/moved")["status"] == "active"
    user.store("moved", namespace="second")
    user.delete("gone")
    assert user.page("memories/moved")["namespace_id"] == "second"
    service.pass_time(hours=2)
    assert user.page("memories/moved")["status"] == "expired"
    for missing in ("gone", "anothers", "%00", "%ff", "x" * 3000):
        reply = user.get(user.path(f"memories/{missing}"))
        assert (reply.status_code, reply.json()) == (404, {"error": "memory not found"})


def test_input_as_people_type_it_gives_the_same_result(user):
    key = user.public_key.hex()
    user.store("a1", agent_id=key, expires_at="2090-01-01T00:00Z")
    user.store("a2", agent_id=key, expires_at="2090-01-01T00:00:01Z")
    clean = user.page("browse", order="oldest", status="active", agent_id=key, limit=1)
    typed = {"order": " Oldest", "status": "ACTIVE ", "agent_id": f" 0X{key.upper()} "}
    assert user.page("browse", limit=" 1", **typed)["memories"] == clean["memories"] != []
    assert user.page("memories/%20A1") == clean["memories"][0]
    for time in ("2090-01-01T00:00:01z", " 2090-01-01 00:00:01", "2090-01-01T02:00:01 02:00"):
        assert browsed(user, expires_before=time) == clean["memories"]
    assert len(browsed(user, expires_before="2090-01-02")) == 2

    user.store("A1", agent_id=f"0x{key}")
    assert browsed(user, agent_id=f"0x{key}") == [user.page("memories/A1")] != clean["memories"]


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("browse?sort=newest", "unknown parameter 'sort': this route takes order, "),
        ("browse?updated_after=x", "unknown parameter"),
        ("browse?order=biggest", "order must be newest or oldest or expiring"),
        ("browse?order=newest&order=oldest", "order is given twice"),
        ("browse?status=deleted", "status must be active or expired"),
        ("browse?agent_id=+", "agent_id must be"),
        ("browse?agent_id=%00", "agent_id must be"),
        ("browse?namespace=", "namespace cannot be empty"),
        ("browse?expires_before=soon", "expires_before must be a date"),
        ("browse?expires_before=0001-01-01T00:00%2B05:00", "expires_before must be a date"),
        ("browse?limit=abc", "limit must be a whole number"),
        ("browse?limit=0", "limit must be positive"),
        ("browse?cursor=x", "invalid cursor"),
        ("summary?limit=1", "this route takes include"),
        ("summary?include=all", "include must be namespaces"),
        ("memories/a?limit=1", "this route takes none"),
        ("memories?order=newest", "/browse"),
        ("memories?status=expired", "/browse"),
        ("memories?cursor=x", "updated_after"),
        ("memories?user_id=ana", "no user_id filter"),
        ("namespaces?bucket=work", "no bucket filter"),
    ],
)
def test_bad_input_is_a_400_that_says_why(user, target, message):
    reply = user.get(user.path(target))
    assert reply.status_code == 400
    assert message in reply.json()["error"]


@pytest.mark.parametrize("route", ["memories", "namespaces"])
def test_the_feed_ignores_none_of_the_agents_filters(user, route):
    paging = {"limit", "cursor", "offset", "time_order", "temporal_axis_mode", "prefer_working"}
    filters = ListMemories.model_fields.keys() - paging - {"owner_timezone"}
    assert "user_id" in filters
    for name in filters:
        assert user.get(user.path(f"{route}?{name}=x")).status_code == 400, name


def test_a_cursor_works_only_for_its_own_route_owner_order_and_filter(service, user):
    user.store_many(3)
    cursor, other = user.page("browse", limit=1)["next_cursor"], service.new_user()
    assert len(user.page("browse", cursor=f" {cursor} ", limit=9)["memories"]) == 2
    damaged = ({"id": "\0"}, {"id": "\ud800"}, {"time": "x"}, {"time": "0001-01-01T00:00:00+20:00"})
    for reply in (
        other.get(other.path("browse", cursor=cursor)),
        user.get(user.path("browse", cursor=cursor, order="oldest")),
        user.get(user.path("browse", cursor=cursor, status="active")),
        user.get(user.path("browse", cursor=user.walk().cursor)),
        user.get(user.path("memories", updated_after=cursor)),
        *(
            user.get(user.path("browse", cursor=make_cursor(open_cursor(cursor) | d)))
            for d in damaged
        ),
    ):
        assert (reply.status_code, reply.headers["x-error-code"]) == (400, "invalid_cursor")


def test_the_summary_joins_keys_to_their_memories(service, user):
    idle, removed = b"\1" * 32, b"\2" * 32
    service.ledger.add_key(user.account_id, idle, "phone")
    writers = [user.public_key.hex()] * 4 + [removed.hex()] * 3 + ["planner"] * 2 + [None]
    for agent_id in writers:
        user.store(agent_id=agent_id)
    key = service.new_key("memories.read", owner=user.owner)
    for summary in (user.page("summary"), key.get(user.path("summary")).json()):
        assert [
            (agent["agent_id"], agent["label"], agent["sui_address"], agent["memory_count"])
            for agent in summary["agents"]
        ] == [
            (user.public_key.hex(), "cli", address_of(user.public_key), 4),
            (removed.hex(), None, address_of(removed), 3),
            ("planner", "planner", None, 2),
            (None, None, None, 1),
            (idle.hex(), "phone", address_of(idle), 0),
        ]


def test_an_api_key_gets_its_summary_while_the_chain_is_down(service, user):
    user.store(agent_id=user.public_key.hex())
    service.chain.fail()
    summary = service.new_key("memories.read", owner=user.owner).get(user.path("summary")).json()
    assert [(agent["label"], agent["memory_count"]) for agent in summary["agents"]] == [(None, 1)]


def test_long_lists_are_cut_and_the_totals_are_not(user, monkeypatch):
    monkeypatch.setattr(browsing, "LONGEST_LIST", 2)
    for name in "abbccc":
        user.store(agent_id=name, namespace=name, blob_size_bytes=10 if name == "a" else 1)
    summary = user.page("summary", include="namespaces")
    assert (summary["memory_count"], summary["namespace_count"]) == (6, 3)
    assert [agent["agent_id"] for agent in summary["agents"]] == ["c", "b"]
    assert [namespace["name"] for namespace in summary["namespaces"]] == ["a", "c"]


@pytest.mark.parametrize("route", ["browse", "memories/new", "summary"])
def test_a_route_that_cannot_publish_says_so(service, user, route, monkeypatch):
    monkeypatch.setattr(reading, "BACKLOG_SECONDS", 0)
    user.store("new")
    holder = service.writer()
    holder.execute("LOCK vector_entries")
    reply = user.get(user.path(route))
    assert (reply.status_code, reply.headers["retry-after"]) == (503, "5")
    holder.rollback()
    assert user.get(user.path(route)).status_code == 200


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE memory_api.shelves SET memory_count = 7",
        "UPDATE memory_api.shelves SET agent_id = 'other'",
        "UPDATE memory_api.shelves SET last_expiry = NULL",
        "UPDATE memory_api.shelves SET shortest_life = '900 years'",
        "DELETE FROM memory_api.shelves",
        "UPDATE memory_api.feed SET shelf = 1",
        "UPDATE memory_api.feed SET created_at = 'epoch' WHERE memory_id = '0'",
        "UPDATE memory_api.feed SET shelf = NULL, created_at = NULL",
    ],
)
def test_verify_finds_a_wrong_shelf_and_repairs_it(service, user, damage):
    scatter(user, random.Random(2), map(str, range(20)))
    service.publish()
    service.db.execute(damage)
    assert service.operate("verify")["examples"]
    service.operate("verify", repair=True)
    assert service.operate("verify")["examples"] == []
    assert_browsing_shows(user, user.walk().all("memories"))
