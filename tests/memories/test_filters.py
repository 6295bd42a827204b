"""A field is applied or refused, and never dropped."""

import json
from urllib.parse import urlencode

import pytest

from tests.support.oauth import ORIGIN, App, call_tool
from tests.support.writer import Writer, ok, problems

ALICE = {
    "user_id": "alice",
    "session_id": "monday",
    "agent_id": "planner",
    "source": "chat",
    "semantic_key": "alice's drink",
    "metadata": {"tags": ["a", "b"], "who": {"name": "alice", "age": 30}},
}
BOB = dict.fromkeys(ALICE, "other") | {"metadata": {"who": {"name": "bob"}}}
FILTERS = ALICE | {"metadata": {"tags": ["b"], "who": {"name": "alice"}}}


def as_query(filters):
    return {name: json.dumps(v) if isinstance(v, dict) else v for name, v in filters.items()}


def tool(agent, name, **arguments):
    return call_tool(agent.service, agent.key, name, **arguments).json()["result"]


@pytest.mark.parametrize("name", FILTERS)
def test_a_filter_selects_on_every_route_and_tool(agent, name):
    alices = agent.remember("takes tea", **ALICE)
    bobs = agent.remember("takes coffee", **BOB)
    agent.remember("takes water")
    only = {name: FILTERS[name]}
    query = as_query(only)

    for found in (
        agent.results("takes", **query),
        agent.results("*", **query),
        ok(agent.get("/v1/memories/search", query="takes", **query))["results"],
        ok(agent.get("/v1/memories", **query))["memories"],
        agent.context("takes", **only)["items"],
        tool(agent, "recall", query="takes", **only)["structuredContent"]["results"],
        tool(agent, "recall_context", query="takes", **only)["structuredContent"]["items"],
    ):
        assert [memory["id"] for memory in found] == [alices]
    assert agent.get(f"/v1/memories/{bobs}", **query).status_code == 404
    assert agent.forget(bobs, **only).status_code == 404
    ok(agent.forget(alices, **only))


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("blank", ["", " "])
def test_a_blank_filter_is_refused_and_a_wildcard_is_only_text(agent, name, blank):
    agent.remember("takes tea", **ALICE)

    assert problems(agent.get("/v1/recall", query="takes", **{name: blank})) == [("query", name)]
    assert tool(agent, "recall", query="takes", **{name: blank})["isError"]
    if name != "metadata":
        assert agent.recall("takes", **{name: "*"}) == []


@pytest.mark.parametrize("value", ["{}", "[1]", "who=alice", '{"a": "\\u0000"}', "[" * 5000])
def test_a_metadata_filter_must_be_an_object_that_says_something(agent, value):
    assert problems(agent.get("/v1/memories", metadata=value)) == [("query", "metadata")]


@pytest.mark.parametrize(
    ("wrong", "nearest"), [("namespace", "bucket"), ("userId", "user_id"), ("top_k", "limit")]
)
def test_an_unknown_field_is_named_with_the_nearest_known_one(agent, wrong, nearest):
    for response in (
        agent.get("/v1/recall", query="tea", **{wrong: "5"}),
        agent.post("/v1/recall/context", {"query": "tea", wrong: "5"}),
    ):
        [problem] = ok(response, 422)["detail"]
        assert (problem["loc"][1], problem["msg"].split()[-1]) == (wrong, nearest)


def test_a_tool_call_with_a_misnamed_field_changes_nothing_and_says_so(agent):
    memory_id = agent.remember("tea")

    result = tool(agent, "update_memory", memory_id=memory_id, text="coffee")

    assert result["isError"]
    assert result["content"][0]["text"].endswith("The nearest is content")


def test_a_memory_keeps_its_original_date(agent):
    recent = agent.remember("tea now")
    old = agent.remember("tea then", created_at="2019-05-01T09:00:00+02:00")

    assert agent.memory(old)["created_at"] == "2019-05-01T07:00:00Z"
    assert agent.recall("tea", until="2020-01-01") == ["tea then"]
    assert [memory["id"] for memory in agent.results("*")] == [recent, old]
    fed = {memory["memory_id"]: memory for memory in agent.feed()["memories"]}
    assert fed[old]["created_at"].startswith("2019-05-01T07")


def test_one_users_write_never_joins_anothers(agent):
    for options in ({"semantic_key": "drink"}, {"dedupe": True}):
        ids = {
            agent.remember(f"tea {options}", user_id=user, **options) for user in ("a", "b", None)
        }
        assert len(ids) == 3
    assert problems(agent.try_remember("tea", user_id=" ")) == [("body", "user_id")]


def test_a_memory_names_the_credential_that_wrote_it(agent, service):
    service.configure(PUBLIC_URL=ORIGIN)
    app = App(service)
    token = app.tokens(agent.key)["access_token"]
    team = service.operate("create_team", name="t")["team_id"]
    service.operate("set_member", team=team, member=agent.owner, role="editor")

    by_app = call_tool(service, token, "remember", content="tea", path="p").json()["result"]
    in_team = ok(agent.try_remember("tea", team_id=team), 201)
    editor = Writer.new(service, owner=agent.owner)
    edited = ok(editor.patch(agent.remember("tea"), content="mate"))
    person = {"person": agent.owner}

    assert [
        each["written_by"]
        for each in (agent.memory(by_app["structuredContent"]["id"]), in_team, edited)
    ] == [
        {"key_id": agent.key_id, "oauth_client_id": app.id, "member": None, **person},
        {"key_id": agent.key_id, "oauth_client_id": None, "member": agent.owner, **person},
        {"key_id": editor.key_id, "oauth_client_id": None, "member": None, **person},
    ]


def test_every_name_that_xmemos_clients_send_is_known(agent):
    labels = {"bucket": "%", "scope": "%", "team_id": ""}
    filters = labels | {
        "path": "%", "memory_type": "auto", "status": "active", "threshold": 0.1, "explain": False,
        "prefer_working": True, "since": "2020-01-01T00:00:00Z", "until": "2999-01-01T00:00:00Z",
        "reference_time": "2026-01-01T00:00:00Z", "time_order": "asc", "owner_timezone": "UTC",
        "temporal_axis_mode": "created_at", "query_mode": "topic", "hypothetical_answer": "green",
        "query": "tea", "limit": 5,
    }  # fmt: skip
    properties = {
        "bucket": "b", "scope": "s", "team_id": None, "memory_type": "auto", "importance": 1,
        "confidence": 1, "metadata": {},
    }  # fmt: skip
    more = {
        "provenance": {},
        "source": "s",
        "expires_at": None,
        "semantic_key": "k",
        "dedupe": True,
    }
    memory_id = agent.remember("tea", idempotency_key="k", **properties, **more)
    context = {"max_items": 3, "max_tokens": 99, "include_knowledge": True}

    for response in (
        agent.get(f"/v1/recall?{urlencode(filters)}"),
        agent.post("/v1/recall/context", filters | context),
        agent.get("/v1/memories", path_prefix="n", limit=1, offset=0),
        agent.get(f"/v1/memories/{memory_id}/explain", include_embedding=False, **labels),
        agent.patch(memory_id, status="active", merge_metadata=True, **properties),
        agent.forget(memory_id, bucket="%", reason="r"),
        agent.get("/v1/knowledge-bases", team_id="", include_archived=False, limit=1, cursor=""),
    ):
        ok(response)


def test_an_edit_can_be_confined_to_one_users_memory(agent):
    memory = agent.remember("tea", user_id="ana")
    statuses = [
        agent.patch(memory, content="rum", user_id=user).status_code for user in ("bo", "", None)
    ]
    assert (statuses, agent.memory(memory)["content"]) == ([404, 422, 422], "tea")
    assert agent.patch(memory, user_id="ana").status_code == 422
    assert ok(agent.patch(memory, content="rum", user_id="ana"))["content"] == "rum"
