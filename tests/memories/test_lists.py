import random

import pytest

from tests.support.writer import ok, problems

ORDERS = [
    {},
    {"time_order": "asc"},
    {"prefer_working": True},
    {"temporal_axis_mode": "updated_at"},
]


def listed(agent, with_each=lambda _: None, **params):
    ids, cursor = [], ""
    while cursor is not None:
        page = ok(agent.get("/v1/memories", cursor=cursor, **params))
        for memory in page["memories"]:
            ids.append(memory["id"])
            with_each(memory["id"])
        cursor = page["next_cursor"]
    return ids


@pytest.mark.parametrize("order", ORDERS, ids=str)
def test_erasing_each_memory_as_it_is_listed_leaves_none(agent, order):
    for n in range(11):
        # Some share a time, which a cursor of times alone could not tell apart.
        created_at = f"2020-01-0{1 + n // 4}T00:00:00.000001Z"
        agent.remember(str(n), created_at=created_at, memory_type=("auto", "working")[n % 2])
    at_once = listed(agent, **order)

    erased = listed(
        agent, lambda each: ok(agent.forget(each, mode="hard_delete")), limit=3, **order
    )

    assert (erased, len(erased)) == (at_once, 11)
    assert listed(agent, status="all") == []


def test_a_cursor_is_refused_in_another_order_or_when_damaged(agent):
    agent.remember("a"), agent.remember("b")
    cursor = ok(agent.get("/v1/memories", limit=1))["next_cursor"]

    for wrong in (
        {"cursor": cursor, "time_order": "asc"},
        {"cursor": cursor[:-9]},
        {"cursor": "é"},
    ):
        assert problems(agent.get("/v1/memories", **wrong)) == [("query", "cursor")]
    assert problems(agent.get("/v1/memories", cursor=cursor, offset=1)) == [("query",)]


def test_a_first_pages_total_is_exact_whatever_has_been_published(agent, service):
    chance, ids = random.Random(0), []

    def remember():
        expiry = chance.choice([None, "2020-01-01T00:00:00Z", "2090-01-01T00:00:00Z"])
        ids.append(agent.remember("tea", bucket=chance.choice("ab"), expires_at=expiry))

    events = [
        remember,
        remember,
        lambda: agent.patch(chance.choice(ids), bucket=chance.choice("ab")),
        lambda: agent.forget(
            chance.choice(ids), mode=chance.choice(["soft_delete", "hard_delete"])
        ),
        lambda: agent.restore(chance.choice(ids)),
        service.publish,
    ]
    remember()
    for step in range(150):
        chance.choice(events)()
        if step == 120:
            service.db.execute(
                "INSERT INTO vector_entries (id, owner, blob_id, namespace)"
                " VALUES ('w', %s, 'b', 'a')",
                (agent.owner,),
            )
        only = chance.choice([{}, {"bucket": "a"}, {"bucket": "b"}])
        assert ok(agent.get("/v1/memories", limit=1, **only))["total"] == len(agent.listed(**only))
