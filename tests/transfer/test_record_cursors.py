"""The cursors of exports and lists say nothing of how much others write."""

import json
from itertools import pairwise

import pytest

from memory_api import process
from memory_api.db import record_cursors
from memory_api_common import base64url
from tests.support.writer import ok, problems


def export(agent, cursor):
    return agent.post("/v1/memories/export", {"cursor": cursor, "limit": 1})


def test_no_cursor_holds_a_records_number(agent, service):
    for n in range(3):
        agent.remember(f"note {n}")
        base = agent.new_base()
    for _ in range(2):
        agent.new_item(base, "text")
    listed = ok(agent.get("/v1/memories", limit=1))["next_cursor"]
    given = [
        ok(export(agent, 0))["next_cursor"],
        int(ok(agent.get("/v1/knowledge-bases", limit=1))["next_cursor"]),
        int(ok(agent.get(f"/v1/knowledge-bases/{base}/items", limit=1))["next_cursor"]),
        json.loads(base64url.decode(listed))["number"],
    ]
    last = service.value("SELECT last_value FROM memory_api.memories_number_seq")
    assert [cursor for cursor in given if cursor % 2**40 <= last] == []


def test_an_exports_cursors_grow_and_fit_javascripts_integers(agent):
    agent.import_rows([{"content": f"note {n}"} for n in range(20)])
    cursors = [0]
    while following := ok(export(agent, cursors[-1]))["next_cursor"]:
        cursors.append(following)
    assert len(cursors) == 20
    assert all(earlier < later for earlier, later in pairwise(cursors))
    assert record_cursors.cursor_at(7, previous=2**53 - 1) < 2**53


@pytest.mark.parametrize("number", [1, 2**20, 2**40 - 1])
def test_a_cursor_gives_its_number_back(service, number):
    service.db.execute("SELECT setval('memory_api.memories_number_seq', %s)", (2**40,))
    assert record_cursors.number_in(record_cursors.cursor_at(number)) == number


def test_a_plain_number_works_only_if_it_is_from_before_the_upgrade(agent, service):
    numbers = [
        service.value("SELECT number FROM memory_api.memories WHERE id = %s", agent.remember(text))
        for text in ("first", "before", "after")
    ]
    service.db.execute("UPDATE memory_api.state SET last_plain_cursor = %s", (numbers[1],))
    process.start_afresh()

    assert json.loads(ok(export(agent, numbers[1]))["jsonl"])["content"] == "before"
    assert problems(export(agent, numbers[2])) == [("query", "cursor")]


def test_a_changed_cursor_is_refused_and_a_huge_number_is_not(agent, service):
    service.db.execute("SELECT setval('memory_api.memories_number_seq', %s)", (2**25,))
    for text in ("first", "second"):
        agent.remember(text)
    cursor = ok(export(agent, 0))["next_cursor"]
    assert json.loads(ok(export(agent, cursor))["jsonl"])["content"] == "second"
    assert problems(export(agent, record_cursors.cursor_at(2**30))) == [("query", "cursor")]
