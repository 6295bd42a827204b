"""Remembering, recalling and knowledge, against the real routes."""

from datetime import UTC, datetime, timedelta, timezone

import httpx
import pytest

from memory_api.auth import scopes
from memory_api_client import ApiKey, errors


@pytest.fixture
def key(service):
    return service.new_key(*scopes.ALL)


@pytest.fixture
def client(key, connect):
    return connect(ApiKey(key.key), page_size=2)


def lose_the_first_reply(wire):
    def deliver_and_lose(request):
        wire.before = None
        wire.deliver(request)
        raise httpx.ReadTimeout("lost")

    wire.before = deliver_and_lose


def test_a_memory_is_remembered_changed_forgotten_and_restored(client):
    content = client.content
    expires_at = datetime(2999, 1, 1, 3, tzinfo=timezone(timedelta(hours=3)))
    made = content.remember(
        "Olá", "notes/a", bucket="work", metadata={"a": 1}, expires_at=expires_at, agent_id="bot"
    )
    assert (made.outcome, made.version) == ("created", 1)
    assert content.update(made.id, content="Adeus", metadata={"b": 2}).version == 2
    stored = content.get(f" {made.id.upper()} ")
    assert (stored.content, stored.metadata, stored.expires_at) == (
        "Adeus", {"a": 1, "b": 2}, "2999-01-01T00:00:00Z"
    )  # fmt: skip
    assert [(m.memory_id, m.namespace_id, m.agent_id) for m in client.memories()] == [
        (made.id, "work", "bot")
    ]

    assert content.forget(made.id, reason="stale").status == "deleted"
    with pytest.raises(errors.NotFound):
        content.get(made.id)
    assert content.restore(made.id).status == "active"
    content.forget(made.id, "redact", replacement_content="Removed")
    assert content.get(made.id).content == "Removed"
    content.forget(made.id, "hard_delete")
    assert list(content.list(status="all")) == []


def test_meaning_reaches_the_client(client, model):
    old = client.content.remember("Marta lives in Lisbon", "home")
    new = client.content.remember("Marta moved to Berlin", "home")
    assert [each.id for each in new.similar] == [old.id]
    client.content.update(new.id, supersedes=old.id)
    assert [hit.id for hit in client.content.recall("Which German city?").results] == [new.id]
    assert client.content.recall("Which German city?", match="words").results == []


def test_remember_stores_once_though_a_reply_is_lost(client, wire):
    lose_the_first_reply(wire)
    assert client.content.remember("Once", "a").outcome == "replayed"
    assert client.content.remember("Once", "a").outcome == "created"
    mine = [client.content.remember("Once", "a", idempotency_key="k").id for _ in range(2)]

    assert mine[0] == mine[1]
    assert len(list(client.content.list())) == 3


def test_every_write_is_applied_once_though_its_reply_is_lost(client, wire):
    def after_a_lost_reply(write, *arguments, **options):
        lose_the_first_reply(wire)
        return write(*arguments, **options)

    content, knowledge = client.content, client.knowledge
    base = after_a_lost_reply(knowledge.create_base, "once").knowledge_base_id
    after_a_lost_reply(knowledge.add, base, "Pumps", "Restart the pump")
    made = content.remember("tea", "p").id
    assert after_a_lost_reply(content.update, made, content="mate").version == 2
    assert after_a_lost_reply(content.forget, made).version == 3
    assert after_a_lost_reply(content.restore, made).version == 4
    assert after_a_lost_reply(content.forget, made, "hard_delete").status == "erased"

    assert [each.name for each in knowledge.bases()] == ["once"]
    assert len(list(knowledge.search("pump"))) == 1


def test_questions_are_answered_under_their_filters(client):
    content = client.content
    wanted = content.remember("We deploy on Fridays", "ops", scope="tenant:project:site").id
    content.remember("We deploy on Mondays", "ops", bucket="other")
    latest = content.remember("Lunch is at noon", "misc", scope="tenant:project:site").id
    yesterday = datetime.now(timezone(timedelta(hours=5))) - timedelta(days=1)

    for ask in (content.recall, content.search):
        [found] = ask(
            "when do we deploy?", bucket="default", since=yesterday, prefer_working=True
        ).results
        assert (found.id, 0 < found.score <= 1) == (wanted, True)
        assert ask("deploy", until=datetime(2020, 1, 1, tzinfo=UTC)).results == []
    context = content.context("deploy on Fridays", max_items=1, max_tokens=100)
    assert ("Fridays" in context.context_text, context.budget.max_tokens) == (True, 100)
    assert [item.id for item in context.items] == [wanted]
    project = content.project_context("site", "deploy")
    assert [item.id for item in project.durable_context.items] == [wanted]
    assert [item.id for item in project.recent_memories] == [latest]


def test_a_list_hides_paging_and_repeats_nothing(client, wire):
    made = [client.content.remember(f"Note {n}", f"notes/{n}").id for n in range(5)]
    client.content.remember("Other", "other")
    listing = client.content.list("notes/")
    first = next(listing)
    client.content.remember("Meanwhile", "notes/new")

    assert [memory.id for memory in (first, *listing)] == made[::-1]


def test_knowledge_is_added_searched_cited_and_read(client):
    knowledge = client.knowledge
    base = knowledge.create_base("Runbooks").knowledge_base_id
    texts = {
        knowledge.add(base, f"Guide {n}", f"Restart pump {n}").knowledge_item_id for n in "123"
    }
    knowledge.add(base, "Draft", "Restart pump 4", status="draft")
    found = list(knowledge.search("restart the pump", base))

    assert sorted(passage.citation.knowledge_item_id for passage in found) == sorted(texts)
    assert knowledge.read(found[0].citation.knowledge_item_id) == found[0].content
    assert client.content.context("pump", include_knowledge=True).items[0].citation is not None


def test_the_owner_option_selects_a_team(service, key, connect):
    team = service.operate("create_team", name="research")["team_id"]
    service.operate("set_member", team=team, member=key.owner, role="editor")
    ours, mine = (connect(ApiKey(key.key), owner=owner) for owner in (team, key.owner))
    shared, own = ours.content.remember("Shared", "a"), mine.content.remember("Own", "a")

    assert [memory.id for memory in ours.content.list()] == [shared.id]
    assert [memory.memory_id for memory in ours.memories()] == [shared.id]
    assert [memory.id for memory in mine.content.list()] == [own.id]


def test_a_key_that_only_writes_gets_its_receipts(service, connect):
    content = connect(ApiKey(service.new_key("memory:write").key)).content
    made = content.remember("Secret", "a")
    assert content.update(made.id, importance=1).version == 2
    with pytest.raises(errors.Forbidden, match="read scope required"):
        content.get(made.id)


def test_mistakes_are_named(client, connect):
    with pytest.raises(errors.InvalidRequest, match=r"body\.importance"):
        client.content.remember("Text", "a", importance=7)
    with pytest.raises(errors.InvalidRequest, match="namespace"):
        client.content.recall("anything", namespace="work")
    with pytest.raises(errors.ConfigurationError, match="UUID"):
        client.content.get("../recall")
    with pytest.raises(errors.ConfigurationError, match="API key"):
        connect().content.recall("anything")


def test_an_expiry_of_none_removes_it(client):
    made = client.content.remember("tea", "p", expires_at="2999-01-01T00:00:00Z")
    client.content.update(made.id, expires_at=None)
    assert client.content.get(made.id).expires_at is None


def test_erasing_in_a_loop_over_a_list_leaves_only_what_was_not_listed(client):
    content = client.content
    for n in range(7):
        content.remember(f"Note {n}", "p", user_id="alice", metadata={"keep": False})
    kept = content.remember("Note", "p", user_id="bob", metadata={"keep": False}).id

    for memory in content.list(user_id="alice", metadata={"keep": False}):
        content.forget(memory.id, "hard_delete")

    assert [memory.id for memory in content.list()] == [kept]
    with pytest.raises(errors.InvalidRequest, match="user_id"):
        content.recall("note", user_id=None)


def test_a_refusal_has_the_servers_code(client):
    client.content.remember("tea", "p", idempotency_key="k")
    with pytest.raises(errors.InvalidRequest) as refused:
        client.content.remember("mate", "p", idempotency_key="k")
    assert (refused.value.status, refused.value.code) == (409, "idempotency_key_reused")


def test_a_call_on_one_memory_can_be_confined_to_a_user(agent, connect):
    content = connect(ApiKey(agent.key)).content
    made = content.remember("Tea", user_id="ana", scope="tenant:project:p")

    def history(memory_id, **user):
        return list(content.history(memory_id, **user))

    assert content.project_context("p", user_id="bo").recent_memories == []
    assert len(content.project_context("p", user_id="ana").recent_memories) == 1
    for call in (content.get, history, content.forget, content.restore):
        with pytest.raises(errors.NotFound):
            call(made.id, user_id="bo")
        with pytest.raises(errors.InvalidRequest, match="user_id is None"):
            call(made.id, user_id=None)
        assert call(made.id, user_id="ana")


def test_a_slip_is_named(agent, connect):
    client = connect(ApiKey(agent.key))
    with pytest.raises(errors.ConfigurationError, match="not a list"):
        client.content.recall("tea", user_id=["ana", "bo"])
    with pytest.raises(errors.ConfigurationError, match=r"ApiKey\(key\)"):
        connect(agent.key)
    with pytest.raises(errors.CredentialRefused, match="no user token can"):
        connect(ApiKey(client.account.create_user_token("ana").token)).sync("copy.db")
