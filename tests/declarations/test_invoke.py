"""Every surface admits a request in the same way."""

from dataclasses import replace

import pytest

from memory_api.adapters.xmemo import skill
from memory_api.api import catalog, tool_catalog
from memory_api.auth import scopes
from memory_api.declarations.operation import NO_SCOPE, Audience, operation
from memory_api.memories.reading import list_memories
from tests.support.command import run
from tests.support.oauth import call_tool
from tests.support.writer import Writer, ok


def test_an_operation_cannot_be_declared_without_a_scope():
    with pytest.raises(TypeError, match="scope"):
        operation({"GET /everything": "everything"})(print)


def test_only_these_operations_are_open_to_every_key():
    assert {
        each.perform.__name__
        for _, each in catalog.OPERATIONS
        if each.scope == NO_SCOPE and each.audience & Audience.KEYS
    } == {
        "validate_key", "identity", "list_keys", "revoke_key", "replace_key", "revoke_this_key",
        "list_connections", "disconnect", "create_user_token", "dream_settings", "add_expense",
        "list_teams", "list_members",
    }  # fmt: skip


@pytest.fixture(params=["mcp", "skill"])
def list_as(request, service, monkeypatch):
    """Calls an operation that lists memories, declared with these options."""

    def list_as(key, **options):
        declared = replace(list_memories, **options)
        if request.param == "mcp":
            tool = replace(tool_catalog.TOOLS["memory_overview"][0], request=None)
            monkeypatch.setitem(tool_catalog.TOOLS, tool.name, (tool, declared))
            return call_tool(service, key.key, tool.name)
        monkeypatch.setitem(skill._COMMANDS, "activity", skill._Command(declared, bool))
        return key.post("/v1/skill/operations", {"operation": "activity"})

    return list_as


def test_an_operations_weight_is_charged(service, list_as):
    reply = list_as(Writer.new(service), weight=lambda _: 7)
    assert reply.headers["x-ratelimit-remaining"] == str(600 - 7)


def test_a_key_that_has_just_ended_is_noticed_where_an_operation_asks(service, list_as):
    key = Writer.new(service)
    assert "invalid_token" not in list_as(key, checks_key_afresh=True).text
    service.operate("revoke_key", key_id=key.key_id)
    assert "invalid_token" not in list_as(key).text
    assert "invalid_token" in list_as(key, checks_key_afresh=True).text


def test_an_operation_that_is_made_of_others_is_charged_once(service):
    key = Writer.new(service)
    ok(key.post("/v1/update_state", {"content": "Writing"}))
    ok(key.post("/v1/restart/snapshot"), 201)
    assert key.post("/v1/restart/restore").headers["x-ratelimit-remaining"] == str(180 - 3)


def test_a_reads_log_line_names_the_team_and_the_ids_that_it_returned(agent, service):
    team = service.operate("create_team", name="t")["team_id"]
    service.operate("set_member", team=team, member=agent.owner, role="editor")
    tea, _ = (agent.remember(text, team_id=team) for text in ("green tea", "black coffee"))
    for read in (
        lambda: agent.recall("tea", team_id=team),
        lambda: agent.context("tea", team_id=team),
        lambda: agent.history(tea, team_id=team),
        lambda: ok(agent.post("/v1/memories/export", {"team_id": team, "limit": 1})),
        lambda: call_tool(service, agent.key, "recall", query="tea", team_id=team),
    ):
        read()
        assert (service.logs[-1]["team"], service.logs[-1]["ids"]) == (team, [tea])


def limit_of(reply):
    return int(reply.headers["x-ratelimit-limit"]), int(reply.headers["x-ratelimit-remaining"])


def test_the_operator_gives_one_key_other_budgets(service):
    big, other = Writer.new(service), Writer.new(service)
    child = ok(big.post("/v1/keys", {"scopes": scopes.USUAL}), 201)["key"]

    def budgets(*given):
        return run("keys", "budgets", big.key, *given, "--database-url", service.database_url)

    assert "from 1 to" in budgets("writes=5").output
    assert "memory_write=2000" in budgets("memory_write").output
    assert budgets("Memory-Write=2,000", "default=5000").exit_code == 0
    service.configure()
    assert limit_of(big.try_remember("tea")) == (2000, 1998)
    assert limit_of(replace(big, key=child).try_remember("tea")) == (2000, 1997)
    assert limit_of(other.try_remember("tea")) == (180, 179)
    assert budgets().exit_code == 0
    service.configure()
    assert limit_of(big.try_remember("tea"))[0] == 180


def test_each_user_token_has_budgets_of_its_own_and_minting_stores_no_row_for_it(service):
    service.configure(MEMORY_OS_RATE_LIMIT_MEMORY_WRITE=2, MEMORY_OS_RATE_LIMIT_DATA_PLANE=5)
    key = Writer.new(service)
    for n in range(10):
        token = ok(key.post("/v1/user-tokens", {"user_id": f"user {n}"}), 201)["token"]
        statuses = [replace(key, key=token).try_remember("tea").status_code for _ in range(3)]
        assert statuses == [201, 201, 429]
    assert limit_of(key.try_remember("tea")) == (2, 1)
    assert service.value("SELECT count(*) FROM memory_api.token_signers") == 1
