import uuid

import pytest

from memory_api.search import ranking
from tests.support.writer import Writer, ok, problems

HANDBOOK = "\n\n".join(
    ["Lunch is served in the canteen at noon. " * 20] * 5
    + ["Refunds take thirty days. Ask the treasurer about refunds."]
    + ["Bicycles are parked behind the building. " * 20] * 5
)


@pytest.fixture
def base(agent):
    return ok(agent.post("/v1/knowledge-bases", {"name": "Office"}), 201)["knowledge_base_id"]


def add(agent, base, title, content, **fields):
    body = {"title": title, "content": content, **fields}
    return ok(agent.post(f"/v1/knowledge-bases/{base}/items", body), 201)["knowledge_item_id"]


def search(agent, query, **fields):
    return ok(agent.post("/v1/knowledge/search", {"query": query, "cursor": "", **fields}))


def test_a_hit_cites_the_passage_that_answers(agent, base):
    item_id = add(agent, base, "Handbook", HANDBOOK)
    [hit] = search(agent, "How long does a refund take?")["items"]
    assert "thirty days" in hit["content"]
    assert len(hit["content"]) <= 1200

    citation = hit["citation"]
    item = ok(agent.get(f"/api/v1/knowledge-items/{item_id}"))
    assert (item["current_revision_id"], item["status"]) == (citation["revision_id"], "published")
    target = f"/v1/knowledge-items/{item_id}/revisions/{citation['revision_id']}"
    part = ok(agent.get(target, offset=citation["offset"], limit_chars=citation["length"]))
    assert part["canonical_content"] == hit["content"]
    assert ok(agent.get(target))["canonical_content"] == HANDBOOK


def test_a_search_that_could_not_weigh_every_match_says_so(agent, base, monkeypatch):
    def said(query):
        context = agent.context(query, include_knowledge=True, max_items=50)
        return search(agent, query)["truncated"], context["budget"]["truncated"]

    for n in range(20):
        add(agent, base, f"Note {n}", "tea" if n else "rare tea")
    assert said("rare tea") == (False, False)
    monkeypatch.setattr(ranking, "MOST_POSTINGS", 10)
    assert (said("rare tea"), said("rare")) == ((True, True), (False, False))


def test_a_search_says_when_it_has_not_read_all_of_its_query(agent, base, monkeypatch):
    add(agent, base, "Handbook", HANDBOOK)
    monkeypatch.setattr(ranking, "MOST_WORDS", 2)
    assert not search(agent, "canteen refunds")["truncated"]
    assert search(agent, "canteen refunds bicycles")["truncated"]


def test_search_lists_each_published_item_once_across_pages(agent, base):
    published = [add(agent, base, f"Handbook {n}", HANDBOOK) for n in range(3)]
    add(agent, base, "Draft", HANDBOOK, status="draft")
    first = search(agent, "canteen", limit=2)
    second = search(agent, "canteen", limit=2, cursor=first["next_cursor"])
    found = [hit["knowledge_item_id"] for hit in first["items"] + second["items"]]
    assert (sorted(found), second["next_cursor"]) == (sorted(published), None)


def test_search_keeps_to_the_base_and_refuses_filters_that_knowledge_lacks(agent, base):
    other = ok(agent.post("/v1/knowledge-bases", {"name": "Home"}), 201)["knowledge_base_id"]
    add(agent, base, "Office wifi", "password")
    add(agent, other, "Home wifi", "password")
    hits = search(agent, "wifi", knowledge_base_id=other)["items"]
    assert [hit["title"] for hit in hits] == ["Home wifi"]
    assert problems(agent.post("/v1/knowledge/search", {"query": "wifi", "bucket": "work"}))

    first = ok(agent.get("/v1/knowledge-bases", limit=1))
    second = ok(agent.get("/v1/knowledge-bases", limit=1, cursor=first["next_cursor"]))
    assert [each["name"] for each in first["items"] + second["items"]] == ["Office", "Home"]


def test_another_owner_reaches_none_of_it(agent, base, service):
    item_id = add(agent, base, "Handbook", HANDBOOK)
    revision = ok(agent.get(f"/v1/knowledge-items/{item_id}"))["current_revision_id"]
    stranger = Writer.new(service)
    assert search(stranger, "refund")["items"] == []
    assert ok(stranger.get("/v1/knowledge-bases"))["items"] == []
    for response in (
        stranger.get(f"/v1/knowledge-items/{item_id}"),
        stranger.get(f"/v1/knowledge-items/{item_id}/revisions/{revision}"),
        stranger.post(f"/v1/knowledge-bases/{base}/items", {"title": "t", "content": "c"}),
        stranger.post("/v1/knowledge/search", {"query": "refund", "knowledge_base_id": base}),
        agent.get(f"/v1/knowledge-items/{item_id}/revisions/{uuid.uuid4()}"),
    ):
        assert response.status_code == 404


def test_knowledge_joins_a_context_only_when_asked_for_with_its_scope(agent, base):
    add(agent, base, "Handbook", HANDBOOK)
    agent.remember("My refund is late")
    assert agent.recall("refund") == ["My refund is late"]
    assert "thirty days" not in agent.context("refund")["context_text"]
    both = agent.context("refund", include_knowledge=True, time_order="asc")["context_text"]
    assert "thirty days" in both
    assert "is late" in both
    body = {"query": "refund", "include_knowledge": True}
    assert agent.with_only("memory:read").post("/v1/recall/context", body).status_code == 403


def test_a_search_or_a_context_for_one_user_has_no_other_users_items(agent):
    base = agent.new_base()
    agent.new_item(base, "refund policy")
    for user in ("ana", "bo"):
        agent.new_item(base, f"refund for {user}", user_id=user)

    found = ok(agent.post("/v1/knowledge/search", {"query": "refund", "user_id": "ana"}))
    context = agent.context("refund", include_knowledge=True, user_id="ana")

    for reply in (found, context):
        assert {item["content"] for item in reply["items"]} == {"refund policy", "refund for ana"}
    assert len(agent.found_items("refund")) == 3
    for lost in ("", None):
        ok(agent.post("/v1/knowledge/search", {"query": "refund", "user_id": lost}), 422)
