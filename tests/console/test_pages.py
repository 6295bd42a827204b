"""What the console shows and does, for each kind of credential."""

from datetime import timedelta
from unittest.mock import Mock

import pytest

from memory_api.account import memberships
from memory_api.auth import scopes
from memory_api.console import memory_list, site, visit
from memory_api.feed import browsing, reading
from tests.console.visitor import Visitor, found, rows, words
from tests.support.marks import slow
from tests.support.oauth import App, call_tool
from tests.support.writer import Writer, ok

MARKUP = "<b x='\"'>{{ 7 * 7 }}</textarea></b>"


def test_the_overview_counts_both_kinds_of_memory_and_names_their_agents(service, user):
    agent = Writer.new(service, owner=user.owner)
    agent.remember("Twelve bytes", bucket="notes", agent_id="helper")
    soon = service.now() + timedelta(days=40)
    for _ in range(2):
        user.store(blob_size_bytes=2500, agent_id=user.public_key.hex(), expires_at=soon)
    page = Visitor.signed_in(service, agent.key).get("/console")
    for shown in ("Memories 3 in 2 namespaces", "default 2 5.0 kB", "notes 1 12 Bytes", "helper 1"):
        assert shown in words(page)
    assert f"cli {user.public_key.hex()[:8]}" in words(page)
    assert f"{soon:%B %Y}: 2" in found(r'aria-label="([^"]*)"', page)


def test_an_agent_that_gives_a_delegates_key_as_its_name_is_not_shown_as_that_delegate(
    service, user
):
    agent, key = Writer.new(service, owner=user.owner), user.public_key.hex()
    agent.remember("Not the delegate's", agent_id=key)
    agents = user.page("summary")["agents"]
    assert [(a["label"], a["memory_count"]) for a in agents] == [(f"agent:{key}", 1), ("cli", 0)]
    visitor = Visitor.signed_in(service, agent.key)
    listed = visitor.get("/console/memories", agent=f"agent:{key}", show="active")
    assert rows(listed) == ["Not the delegate's"]


def test_the_list_is_newest_first_and_each_filter_narrows_it(service, user):
    agent = Writer.new(service, owner=user.owner)
    agent.remember("Drinks green tea", bucket="food", agent_id="chef", user_id="ana")
    walrus = user.store(blob_size_bytes=7)
    agent.remember("Rides a bicycle")
    visitor = Visitor.signed_in(service, agent.key)

    def listed(**filters):
        return rows(visitor.get("/console/memories", **filters))

    assert listed() == ["Rides a bicycle", "Encrypted on Walrus · 7 Bytes", "Drinks green tea"]
    for one in ({"q": " TEA "}, {"namespace": "food"}, {"agent": "chef"}, {"user": "ana"}):
        assert listed(**one) == ["Drinks green tea"], one
    assert listed(q="tea", namespace="default") == []
    assert "has no key to decrypt it" in words(visitor.get("/console/memory", id=walrus))


def test_a_search_stays_in_its_view_and_has_pages(agent, visitor):
    agent.remember("Lives in Lyon", supersedes=agent.remember("Lives in the city of Porto"))
    for number in range(30):
        agent.remember(f"Porto {number}")

    def search(show):
        return visitor.get("/console/memories", q="porto", show=show)

    assert rows(search("superseded")) == ["Lives in the city of Porto"]
    assert (rows(search("expired")), "cannot be searched" in search("expired").text) == ([], True)
    assert found(r'value="(\w+)" selected', search("")) == ["all"]
    [onward] = found(r'id="older" href="([^"]*)"', search(""))
    assert sorted(rows(search("")) + rows(visitor.get(onward))) == sorted(
        f"Porto {n}" for n in range(30)
    )


def test_a_page_waits_for_a_large_write_to_be_published(visitor, monkeypatch):
    monkeypatch.setattr(reading, "_read", lambda *_: (True,))
    page = visitor.get("/console")
    assert ("Catching up" in words(page), page.headers["refresh"]) == (True, "1")


def test_the_chart_has_the_largest_namespaces_however_many_there_are(agent, visitor, monkeypatch):
    monkeypatch.setattr(browsing, "LONGEST_LIST", 1)
    for text, bucket in (("a", "many"), ("b", "many"), ("A longer text", "large")):
        agent.remember(text, bucket=bucket)
    assert "Size large 1 13 Bytes" in words(visitor.get("/console"))


def test_saving_changes_only_what_the_person_changed(agent, visitor):
    memory_id = agent.remember("Text", "two\nlines")
    edit, shown = f"/console/memory/edit?id={memory_id}", {"content": "Text", "path": "twolines"}
    assert "Saved" in words(visitor.post(edit, version=1, bucket="default", **shown))
    assert "left blank" in words(visitor.post(edit, version=1, bucket=" ", **shown))
    assert agent.memory(memory_id)["version"] == 1


def test_a_key_that_cannot_read_is_told_which_scope_it_needs(service, agent):
    visitor = Visitor.signed_in(service, agent.with_only(scopes.WRITE).key)
    for page in map(visitor.get, ("/console", "/console/memories")):
        assert (page.status_code, "the scope memory:read" in words(page)) == (200, True)


@pytest.mark.parametrize("show", ["all", "active"])
def test_pages_follow_one_another(agent, visitor, show):
    texts = [f"Memory {number}" for number in range(30)]
    for text in texts:
        agent.remember(text)
    first = visitor.get("/console/memories", show=show)
    [older] = found(r'id="older" href="([^"]*)"', first)
    assert rows(first) + rows(visitor.get(older)) == texts[::-1]


def test_a_poll_answers_only_when_something_has_changed(agent, visitor):
    [poll] = found(r'hx-get="([^"]*)"', visitor.get("/console/memories"))
    assert visitor.get(poll, {"hx-request": "true"}).text == memory_list.IS_LIVE
    memory_id = agent.remember("First")
    fresh = visitor.get(poll, {"hx-request": "true"})
    assert rows(fresh) == ["First"]
    agent.patch(memory_id, content="Third")
    assert rows(visitor.get(*found(r'hx-get="([^"]*)"', fresh), {"hx-request": "true"})) == [
        "Third"
    ]


def test_an_edit_keeps_the_history_and_never_overwrites_a_newer_one(agent, visitor):
    memory_id = agent.remember("One\r\ntwo", agent_id="helper")
    edit, same = f"/console/memory/edit?id={memory_id}", {"path": "notes", "bucket": "default"}
    visitor.post(edit, version=1, content="One\r\ntwo", **same)
    assert agent.memory(memory_id)["version"] == 1
    page = visitor.post(edit, version=1, content="Three\r\nfour", **same)
    assert agent.memory(memory_id)["content"] == "Three\nfour"
    assert "History One two Version 1 helper via" in words(page)
    assert "Written by you, in the console" in words(page)
    assert agent.memory(memory_id)["agent_id"] is None
    late = visitor.post(edit, version=1, content="What I typed", **same)
    assert (late.status_code, "What I typed" in late.text) == (409, True)
    assert agent.memory(memory_id)["content"] == "Three\nfour"


def test_a_memory_is_deleted_restored_and_erased(service, agent, visitor):
    memory_id = agent.remember("Drinks tea")
    assert rows(visitor.post(f"/console/memory/delete?id={memory_id}")) == []
    assert rows(visitor.get("/console/memories", show="deleted")) == ["Drinks tea"]
    assert "by you, in the console" in words(visitor.get("/console/memories", show="deleted"))
    visitor.post(f"/console/memory/restore?id={memory_id}")
    assert agent.recall("tea") == ["Drinks tea"]
    visitor.post(f"/console/memory/erase?id={memory_id}")
    assert rows(visitor.get("/console/memories", show="deleted")) == []
    assert visitor.get("/console/memory", id=memory_id).status_code == 404


def test_a_credential_does_no_more_in_the_console_than_elsewhere(service, user):
    agent = Writer.new(service, owner=user.owner)
    memory_id, base = agent.remember("A secret"), agent.new_base("A secret")
    item = {"title": "A secret", "content": "A secret"}
    item_id = ok(agent.post(f"/v1/knowledge-bases/{base}/items", item), 201)["knowledge_item_id"]
    form = {"content": "x", "path": "x", "bucket": "x", "name": "x", "title": "x", "version": 1}
    form |= {"status": "draft", "scope": scopes.READ, "life": "Never", "label": "x"}

    def stored():
        return ok(agent.post("/v1/memories/export", {"include_knowledge": True})), agent.get(
            "/v1/keys"
        ).text.count("mos_")

    credentials = {
        user.token(): False,
        agent.with_only(scopes.READ_METADATA).key: False,
        Writer.new(service).key: False,
        agent.with_only(scopes.READ, scopes.KNOWLEDGE_READ).key: True,
    }
    before = stored()
    for credential, may_read in credentials.items():
        visitor, seen = Visitor.signed_in(service, credential), ""
        for method, path in map(str.split, site.SIGNED_IN):
            for known in (memory_id, base, item_id, agent.key_id):
                if method == "GET":
                    seen += visitor.get(path, id=known).text
                elif path != "/console/keys/replace":
                    seen += visitor.post(f"{path}?id={known}", **form).text
        assert ("A secret" in seen) == may_read
    assert stored() == before
    assert [line for line in service.logs if line.get("status", 0) >= 500] == []


def test_a_team_is_shown_to_its_members_and_changed_as_their_roles_allow(service, agent, visitor):
    team = service.operate("create_team", name="Research")["team_id"]
    assert visitor.get("/console/memories", team=team).status_code == 403
    service.operate("set_member", team=team, member=agent.owner, role="editor")
    agent.remember("Mine")
    ours = agent.remember("Ours", team_id=team)
    assert f"/console/memories?team={team}" in found(
        r'href="([^"]*)"', visitor.get("/console/memories")
    )
    assert rows(visitor.get("/console/memories")) == ["Mine"]
    assert rows(visitor.get("/console/memories", team=team.upper())) == ["Ours"]
    assert "Erase" not in words(visitor.get("/console/memory", id=ours, team=team))
    assert visitor.post(f"/console/memory/erase?id={ours}&team={team}").status_code == 403
    assert rows(visitor.post(f"/console/memory/delete?id={ours}&team={team}")) == []


def test_knowledge_is_written_searched_edited_and_erased(agent, visitor):
    visitor.post("/console/knowledge", name="Handbook")
    base = visitor.at.partition("id=")[2]
    document = {"title": "Leave", "content": "Thirty days a year", "status": "published"}
    visitor.post(f"/console/knowledge/base/add?id={base}", **document)
    item = visitor.at.partition("id=")[2].partition("&")[0]
    assert rows(visitor.get("/console/knowledge", q="thirty")) == ["Leave"]
    visitor.post(
        f"/console/knowledge/item/edit?id={item}", version=1, **document | {"status": "draft"}
    )
    assert rows(visitor.get("/console/knowledge", q="thirty")) == []
    edit = f"/console/knowledge/base/edit?id={base}"
    assert "Manual Our rules" in words(visitor.post(edit, name="Manual", description="Our rules"))
    assert "Our rules" not in visitor.post(edit, name="Manual", description=" ").text
    assert "No documents yet" in words(visitor.post(f"/console/knowledge/item/erase?id={item}"))
    assert "No knowledge bases" in words(visitor.post(f"/console/knowledge/base/erase?id={base}"))


def test_an_assistant_is_named_as_a_writer_and_can_be_disconnected(service, agent, visitor):
    token = App(service).tokens(agent.key)["access_token"]
    call_tool(service, token, "remember", content="Drinks tea", path="notes")
    listed = words(visitor.get("/console/memories", agent="Notes"))
    assert ("Drinks tea default notes Notes" in listed, "via" in listed) == (True, False)
    assert "Notes 1 10 Bytes" in words(visitor.get("/console"))
    [disconnect] = found(r'action="([^"]*disconnect[^"]*)"', visitor.get("/console/assistants"))
    assert "No assistant is connected" in words(visitor.post(disconnect))
    assert call_tool(service, token, "recall", query="tea").status_code == 401


def test_a_key_is_made_shown_once_and_revoked(service, visitor, wait):
    form = {"label": "laptop", "life": "30 days", "scope": scopes.READ, "once": "a"}
    page = visitor.post("/console/keys", **form)
    assert visitor.post("/console/keys", **form).text == page.text
    service.redis.delete(*service.redis.keys("console:reply:*"))
    assert "sent already" in words(visitor.post("/console/keys", **form))
    [key] = found(r'id="secret"[^>]*>(mos_[^<]*)', page)
    assert key not in visitor.get("/console/keys").text
    assert service.get("/v1/memories", {"x-api-key": key}).status_code == 200
    visitor.post(f"/console/keys/revoke?id={key.partition(':')[0]}")
    wait(10)
    assert service.get("/v1/memories", {"x-api-key": key}).status_code == 401
    assert "Tick at least one" in words(visitor.post("/console/keys", label="x", life="Never"))


def test_whatever_people_and_agents_wrote_stays_text(service, agent, visitor):
    labels = dict.fromkeys(("bucket", "agent_id", "user_id", "source"), MARKUP)
    memory_id = agent.remember(MARKUP, MARKUP, metadata={MARKUP: MARKUP}, **labels)
    agent.patch(memory_id, content=f"{MARKUP} again")
    base = agent.new_base(MARKUP, description=MARKUP)
    visitor.post(f"/console/knowledge/base/add?id={base}", title=MARKUP, content=MARKUP)
    document = visitor.at
    visitor.post("/console/keys", label=MARKUP, life="Never", scope=scopes.READ)
    App(service, client_name=MARKUP).tokens(agent.key)
    for target in (
        *("/console", "/console/memories", f"/console/memory?id={memory_id}", document),
        *("/console/knowledge", f"/console/knowledge/base?id={base}"),
        *("/console/assistants", "/console/keys"),
    ):
        page = visitor.get(target)
        assert (MARKUP in words(page), "<b " in page.text) == (True, False), target
        policy = page.headers["content-security-policy"]
        assert ("script-src 'self' 'sha256-" in policy, "unsafe" in policy) == (True, False)
        assert page.headers["cache-control"] == "no-store"
    assert "7 * 7" not in str(service.logs)


@pytest.mark.parametrize("value", ["\0", MARKUP, *slow("é" * 3000, "-1", "9" * 30)])
def test_no_address_or_form_gets_a_server_error(agent, visitor, value):
    memory_id = agent.remember("Something")
    names = ("id", "q", "show", "namespace", "agent", "user", "cursor", "team", "part", "undo")
    names += ("path", "from", "to", "month", "page", "back", "count", "memory", "action")
    fields = ("content", "version", "path", "name", "label", "status", "progress", "timezone")
    fields += ("memory", "invitee", "role", "url", "once", "modified")
    for method, path in map(str.split, site.SIGNED_IN):
        if method == "GET":
            replies = [visitor.get(path, **{name: value}) for name in names]
            replies.append(visitor.get(path, part=1, start=value, id=memory_id, cursor=value))
        else:
            replies = [
                visitor.post(path),
                visitor.post(f"{path}?id={memory_id}", **dict.fromkeys(fields, value)),
            ]
        assert max(reply.status_code for reply in replies) < 500, path


def test_a_page_reads_the_teams_once_and_counts_once_at_most(agent, visitor, monkeypatch):
    agent.forget(agent.remember("Old", user_id="ana"))
    agent.remember("Tea", user_id="ana")
    teams = Mock(wraps=memberships.teams_of)
    monkeypatch.setattr(memberships, "teams_of", teams)
    monkeypatch.setattr(visit, "teams_of", teams)
    for page in ("/console", "/console/teams"):
        visitor.get(page)
    assert teams.call_count == 2

    counts, count = [], visit.Visit.count_memories
    monkeypatch.setattr(
        visit.Visit, "count_memories", lambda *a, **k: counts.append(k) or count(*a, **k)
    )
    for query, hint in {
        "q=ana": "Show their 2 memories",
        "user=ana": "1 more is deleted",
        "user=ana&show=superseded": "Show the 2 in other states",
    }.items():
        counts.clear()
        assert (hint in words(visitor.get(f"/console/memories?{query}")), len(counts)) == (True, 1)
