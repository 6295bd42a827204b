"""A conversation's turns."""

import pytest

from memory_api_client import ApiKey, Client
from tests.support.writer import Writer, ok, problems

TURNS = [
    {"role": "assistant", "content": "Do you like green tea?", "name": "Helper"},
    {"role": " User", "content": "yes"},
    {"role": "assistant", "content": "And coffee?"},
    {"role": "user", "content": "yes"},
]


def add(agent, messages=TURNS, **fields):
    return agent.post("/v1/messages", {"messages": messages, "session_id": "s", **fields})


def test_messages_are_stored_in_order_with_their_roles_and_repeats(agent, service):
    ids = ok(add(agent, metadata={"app": "chat"}), 201)["ids"]
    stored = agent.listed(session_id="s", time_order="asc")
    assert [(m["id"], m["role"], m["content"]) for m in stored] == [
        (each, turn["role"].strip().lower(), turn["content"])
        for each, turn in zip(ids, TURNS, strict=True)
    ]
    assert [m["metadata"] for m in stored[:2]] == [
        {"app": "chat", "speaker": "Helper"},
        {"app": "chat"},
    ]
    assert agent.recall("*", role="user") == ["yes", "yes"]
    assert "said by assistant] Do you like" in agent.context("green tea")["context_text"]

    moved = Writer.new(service)
    moved.import_rows(agent.exported())
    assert [m["role"] for m in moved.listed(time_order="asc")] == [m["role"] for m in stored]


def test_a_retry_stores_nothing_again_and_gives_the_same_ids(agent):
    first = ok(add(agent, idempotency_key="k"), 201)
    assert ok(add(agent, idempotency_key="k")) == first | {"outcome": "replayed"}
    assert add(agent, TURNS[:1], idempotency_key="k").status_code == 409
    assert len(agent.listed()) == len(TURNS)


def test_none_is_stored_if_one_does_not_fit(agent, service):
    service.configure(OWNER_STORAGE_QUOTA_MB=1)
    large = {"role": "user", "content": "a" * 400_000}
    assert add(agent, [*TURNS, large, large]).status_code == 403
    assert agent.listed() == []


@pytest.mark.parametrize(
    "wrong",
    [
        [],
        ["hello"],
        [{"role": "narrator", "content": "a"}],
        [{"role": "user", "content": " "}],
        [{"role": "user", "content": "a", "text": "b"}],
        TURNS * 51,
        [{"role": "user", "content": "a" * 400_000}] * 3,
    ],
)
def test_wrong_messages_are_refused(agent, wrong):
    assert {place[:2] for place in problems(add(agent, wrong))} == {("body", "messages")}


def test_a_path_is_optional_and_is_kept_when_a_keyed_memory_is_written_again(agent):
    assert ok(agent.post("/v1/remember", {"content": "a"}), 201)["path"] == "notes"
    agent.remember("Leeds", "people/mara", semantic_key="city")
    assert (
        ok(agent.post("/v1/remember", {"content": "York", "semantic_key": "city"}))["path"]
        == "people/mara"
    )


def test_the_client_adds_messages(agent, url):
    with Client(url, ApiKey(agent.key)) as client:
        ids = client.content.add_messages(TURNS, user_id="ana").ids
        assert client.content.get(ids[1]).role == "user"
