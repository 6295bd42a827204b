"""Listing, editing, publishing and deleting knowledge."""

from memory_api.auth import scopes
from memory_api.knowledge import bases
from tests.promises.sabotage import break_sql
from tests.support.writer import Writer, ok


def path_of(item):
    return f"/api/v1/knowledge-items/{item['knowledge_item_id']}"


def test_a_draft_is_edited_published_withdrawn_and_deleted(agent):
    draft = agent.new_item(agent.new_base(), "Fire the kiln slowly", status="draft")
    path, revision = path_of(draft), draft["current_revision_id"]
    text = {"canonical_content": "Glaze first", "expected_current_revision_id": revision}

    assert ok(agent.request("PUT", f"{path}/content", text))["version"] == 2
    assert agent.found_items("glaze") == []
    ok(agent.request("PATCH", path, {"status": "Published", "expected_version": 2}))
    assert (agent.found_items("glaze"), agent.found_items("kiln")) == (["Glaze first"], [])
    assert agent.get(f"{path}/revisions/{revision}").status_code == 404
    ok(agent.request("PATCH", path, {"title": "Pottery"}))
    assert agent.found_items("pottery") == ["Glaze first"]

    assert agent.request("PUT", f"{path}/content", text).status_code == 409
    assert agent.request("PATCH", path, {"title": "x", "expected_version": 2}).status_code == 409
    assert agent.request("DELETE", path, headers={"If-Match": '"2"'}).status_code == 412
    assert agent.request("PATCH", path, {}).status_code == 422

    ok(agent.request("PATCH", path, {"status": "draft"}))
    assert agent.found_items("glaze") == []
    for _ in range(2):
        ok(agent.request("DELETE", path, idempotency_key="once"))
    assert (agent.get(path).status_code, agent.request("DELETE", path).status_code) == (404, 404)


def test_deleting_while_listing_skips_nothing(agent):
    base = agent.new_base()
    made = [agent.new_item(base, "text", user_id="ana" if n % 3 else "bo") for n in range(9)]
    seen, cursor = [], "0"
    while cursor:
        page = ok(
            agent.get(f"/v1/knowledge-bases/{base}/items", user_id="ana", limit=2, cursor=cursor)
        )
        for item in page["items"]:
            ok(agent.request("DELETE", path_of(item)))
        seen, cursor = seen + page["items"], page["next_cursor"]
    assert seen == [item for item in made if item["user_id"] == "ana"]
    assert len(ok(agent.get(f"/v1/knowledge-bases/{base}/items"))["items"]) == 3


def test_a_base_is_renamed_and_erased_with_its_items_however_long_that_takes(
    agent, service, monkeypatch
):
    base, kept = agent.new_base(description="d"), agent.new_base()
    path = f"/v1/knowledge-bases/{base}"
    for each in (base, base, base, kept):
        agent.new_item(each, f"pump of {each}")
    ok(agent.request("PATCH", path, {"name": "Manual"}))
    assert (ok(agent.get(path))["name"], ok(agent.get(path))["description"]) == ("Manual", "d")
    assert Writer.new(service).request("DELETE", path).status_code == 404

    break_sql(service, "batch_is_over", "0.7 s", "0 s")
    with monkeypatch.context() as patched:
        patched.setattr(bases, "DELETING_SECONDS", 0)
        assert ok(agent.request("DELETE", path))["has_more"]
    assert not ok(agent.request("DELETE", path))["has_more"]

    assert agent.get(path).status_code == 404
    assert agent.found_items("pump") == [f"pump of {kept}"]


def test_a_key_that_cannot_read_is_told_nothing_by_an_edit(agent):
    item = agent.new_item(agent.new_base(), "the code is 4711", title="secret", user_id="secret")
    blind = agent.with_only(scopes.KNOWLEDGE_WRITE)
    reply = blind.request("PATCH", path_of(item), {"content": "the code is 4711"})
    assert ok(reply)["version"] == 2
    assert "secret" not in reply.text


def test_asking_for_what_has_no_user_gives_no_users_items(agent):
    base = agent.new_base()
    agent.new_item(base, "Salaries are paid monthly")
    agent.new_item(base, "Ana's salary is 90,000", user_id="ana")

    context = agent.context("salary", include_knowledge=True, without_user=True)
    assert [item["content"] for item in context["items"]] == ["Salaries are paid monthly"]
    exported = "".join(agent.exported(without_user=True))
    assert ("monthly" in exported, "90,000" in exported) == (True, False)
