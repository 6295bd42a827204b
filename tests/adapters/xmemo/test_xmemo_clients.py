"""XMemo's published Python clients, unmodified, over HTTP."""

import asyncio
import gc
import importlib
import json
import sys
import uuid
from types import SimpleNamespace

import pytest
from xmemo_agent_framework import capture
from xmemo_agent_framework.connection import Connection, XMemoError
from xmemo_agent_framework.policy import Policy, ReadRoute
from xmemo_agent_framework.provider import Provider

from memory_api_common.addresses import random_address

# The Hermes plugin leaves its cache open, which Python 3.13 warns of when it is collected.
pytestmark = pytest.mark.filterwarnings("ignore:unclosed database:ResourceWarning")


@pytest.fixture
def hermes(tmp_path, monkeypatch):
    """The plugin, with stand-ins for the three things that it imports from its host."""
    host = {
        "agent": {},
        "agent.memory_provider": {"MemoryProvider": object},
        "tools": {},
        "tools.registry": {"tool_error": lambda message: json.dumps({"error": message})},
        "hermes_constants": {"get_hermes_home": lambda: tmp_path},
    }
    for name, members in host.items():
        monkeypatch.setitem(sys.modules, name, SimpleNamespace(**members))
    yield importlib.import_module("hermes_xmemo.xmemo")
    for name in [name for name in sys.modules if name.startswith("hermes_xmemo")]:
        del sys.modules[name]
    gc.collect()


@pytest.fixture
def tool(hermes, url, agent, monkeypatch):
    monkeypatch.setenv("XMEMO_URL", url)
    monkeypatch.setenv("XMEMO_KEY", agent.with_only("memory:read", "memory:write").key)
    for option in ("WORKFLOW", "DESTRUCTIVE"):
        monkeypatch.setenv(f"XMEMO_ENABLE_{option}_TOOLS", "true")
    provider = hermes.XMemoMemoryProvider()
    provider.initialize("session")

    def call(name, **arguments):
        call.untried.discard(name)
        return json.loads(provider.handle_tool_call(name, arguments))

    call.untried = {schema["name"] for schema in provider.get_tool_schemas()}
    yield call
    provider.shutdown()


def test_every_tool_of_hermes_works(tool, agent):
    fact = "Ana prefers green tea"
    tool("xmemo_remember", content=fact, path="people/ana", importance=0.8)
    tool("xmemo_remember", content=fact, path="people/ana", importance=0.8)
    tool("xmemo_remember", content="Deploys are on Tuesdays", path="team/process")
    [memory] = agent.results("tea")
    assert (memory["agent_id"], memory["importance"]) == ("hermes", 0.8)
    assert memory["agent_instance_id"]

    found = tool(
        "xmemo_search", query="What does Ana prefer to drink?", owner_timezone="Asia/Tokyo"
    )
    assert [result["content"] for result in found["results"]] == [fact]
    assert [item["id"] for item in tool("xmemo_list", path="people")["items"]] == [memory["id"]]
    assert tool("xmemo_get", memory_id=memory["id"])["content"] == fact
    assert "Tuesdays" in tool("xmemo_recall_context", query="When do we deploy?")["context"]

    for step in range(6):
        assert "error" not in tool("xmemo_update_state", current_task=f"Step {step}")
    assert agent.recall("step") == ["Current task: Step 5"]
    tool("xmemo_record_event", content="Shipped it", event_type="milestone")
    assert agent.results("shipped")[0]["path"] == "timeline/milestone"
    tool("xmemo_create_reminder", content="Water the plants", due_at="2030-01-01T09:00:00Z")
    [reminder] = tool("xmemo_list_reminders")["items"]
    assert "error" not in tool("xmemo_complete_reminder", todo_id=reminder["id"], note="done")
    assert "items" not in tool("xmemo_list_reminders")
    assert "error" not in tool("xmemo_mark_used", memory_id=memory["id"], context="a reply")

    assert "error" not in tool("xmemo_forget", memory_id=memory["id"], reason="asked to")
    assert "404" in tool("xmemo_get", memory_id=memory["id"])["error"]
    assert agent.recall("tea", status="deleted") == [fact]
    assert tool.untried == set()


def test_hermes_retries_safely_and_learns_of_refusals(hermes, url, agent):
    client = hermes.client.XMemoClient(url, agent.key)
    writes = [client.remember("tea", "notes", dedupe=False, idempotency_key="k") for _ in "12"]
    assert writes[0]["id"] == writes[1]["id"]
    assert client.create_restart_snapshot(session_id="one")["id"]
    client.close()

    for key, status in ((agent.with_only("memory:read").key, 403), (agent.key[:-1], 401)):
        client = hermes.client.XMemoClient(url, key)
        with pytest.raises(hermes.client.XMemoClientError) as refusal:
            client.remember("tea", "notes")
        client.close()
        assert (refusal.value.status_code, refusal.value.is_transient) == (status, False)


def before_run(url, key, query, **policy):
    async def run():
        connection = Connection(url, key, allow_local_http=True)
        try:
            return await Provider(connection, Policy(True, **policy)).before_run(query)
        finally:
            await connection.aclose()

    return asyncio.run(run())


@pytest.mark.parametrize("route", ReadRoute)
def test_the_agent_framework_injects_the_answer_by_each_route(url, agent, route):
    scope = "tenant:project:apollo"
    answer = agent.remember("We chose PostgreSQL as the database", scope=scope)
    for n in range(12):
        agent.remember(f"Standup {n}: the database is fine", scope=scope)
    key = agent.with_only("memory:read").key
    result = before_run(url, key, "Which database did we choose?", route=route, project_id="apollo")
    assert result.audit.outcome == "injected"
    assert "We chose PostgreSQL" in result.items[0].text
    assert answer in result.items[0].provenance.memory_ids


def test_the_agent_framework_reads_a_teams_space_and_names_refusals(url, agent, service):
    team = service.operate("create_team", name="Apollo")["team_id"]
    service.operate("set_member", team=team, member=agent.owner, role="editor")
    agent.remember("The launch is in May", team_id=team)
    assert before_run(url, agent.key, "launch").audit.outcome == "empty"
    assert "in May" in before_run(url, agent.key, "launch", team_id=team).items[0].text

    for key, query, team_id, code in (
        (agent.key[:-1], "launch", None, "authentication_required"),
        (agent.key, "launch", random_address(), "permission_denied"),
        (agent.key, "", None, "invalid_request"),
    ):
        with pytest.raises(XMemoError) as refusal:
            before_run(url, key, query, team_id=team_id)
        assert refusal.value.code == code
        assert refusal.value.response_request_id


def test_the_framework_confirms_its_identity_over_mcp_and_captures_once(url, agent):
    policy = capture.CapturePolicy(
        True, capture.Target.REMEMBER, capture.Behavior.SEMANTIC_KEY_SAME_CONTENT_NOOP
    )
    call = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": "get_mcp_identity"},
    }
    provenance = capture.RunProvenance(
        "run", "chat", (str(uuid.uuid4()),), "2027-01-01T00:00:00+00:00"
    )

    async def capture_twice():
        connection = Connection(url, agent.key, allow_local_http=True)
        async with connection._client as http:
            identity = capture.ResolvedIdentity.from_server_responses(
                connection,
                await http.post("/mcp", json=call),
                await http.post("/v1/projects/default/context", json={}),
            )
            provider = capture.CaptureProvider(connection, policy, identity=identity)
            candidate = await provider.after_run("We chose PostgreSQL", provenance=provenance)
            for _ in range(2):
                await provider.dispatch(candidate)

    asyncio.run(capture_twice())
    assert agent.recall("postgresql") == ["We chose PostgreSQL"]
