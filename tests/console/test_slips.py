"""Double clicks, Back, stale tabs, and changing many memories at once."""

import copy
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from memory_api.account import families
from memory_api.console import imports, site
from memory_api_common import import_pages
from tests.console.visitor import Visitor, form_of, found, rows, words
from tests.support.oauth import App, query_of
from tests.support.writer import Writer, ok


def approvals(service):
    service.configure(TEMPORARY_AGENTS_ENABLED="true")
    login = service.request("POST", "/v1/auth/device/start").json()
    claimed = service.request("POST", "/v1/agents/register").json()
    return (
        login,
        claimed,
        f"/device?code={login['user_code']}",
        f"/agents/bind?code={claimed['claim_code']}",
    )


def collect(service, login):
    body = json.dumps({"device_code": login["device_code"]}).encode()
    return service.request("POST", "/v1/auth/device/token", {}, body)


def test_no_form_in_the_history_signs_in_again_after_signing_out(service, agent):
    for target in (*approvals(service)[2:], App(service).target(), "/console/sign-in"):
        visitor = Visitor(service)
        action, hidden = form_of(visitor.get(target), "")
        typed = {"api_key": agent.key, "credential": agent.key}
        sent = (action or target, hidden | typed | {"decision": "approve", "scope": "memory:read"})
        visitor.post_form(*sent)
        assert visitor.is_signed_in
        visitor.post("/console/sign-out", form_token="an older tab's")
        assert (visitor.post_form(*sent).status_code, visitor.is_signed_in) == (403, False)


def test_a_page_that_says_what_a_key_lacks_is_reloaded_without_the_key(service, agent):
    weak = agent.with_only("memory:read").key
    asking = App(service).target(scope="memory:read memory:write memory:restore")
    for target in (approvals(service)[2], asking):
        visitor, ticked = Visitor(service), ["memory:read", "memory:write"]
        page = visitor.press(
            visitor.get(target), "", api_key=weak, decision="approve", scope=ticked
        )
        assert service.logs[-1]["route"].startswith("GET ")
        assert "unticked: Add, change and delete memories Approve again" in words(page)
        assert found(r'value="([^"]*)" checked', page) == ["memory:read"]
        assert visitor.press(page, "", decision="approve", scope="memory:read").status_code < 400
        assert "Nothing is approved yet" not in words(Visitor(service).get(target))


def test_sending_a_finished_consent_again_signs_no_one_in(service, agent):
    app, visitor = App(service), Visitor(service)
    page, fields = visitor.get(app.target()), {"decision": "approve", "scope": "memory:read"}
    ok(app.redeem(query_of(visitor.press(page, "", api_key=agent.key, **fields))["code"]))
    service.redis.delete(*service.redis.keys("console:session:*"))
    assert "Already connected" in words(visitor.press(page, "", api_key=agent.key, **fields))
    assert not visitor.is_signed_in


def test_a_double_click_approves_a_device_and_signs_in(service, agent):
    login, _, target, _ = approvals(service)
    page, fields = (visitor := Visitor(service)).get(target), {"scope": "memory:read"}
    cookies = dict(visitor.cookies)
    for _ in range(2):
        visitor.cookies, visitor.at = dict(cookies), target
        said = words(visitor.press(page, "", api_key=agent.key, decision="approve", **fields))
        assert ("Login approved" in said, visitor.is_signed_in) == (True, True)
    visitor.at, other = target, Writer.new(service).key
    assert visitor.press(page, "", api_key=other, decision="approve", **fields).status_code == 409
    assert collect(service, login).json()["user"]["user_id"] == agent.owner


def test_a_refusal_does_not_switch_who_is_signed_in(service, agent, visitor):
    weak = service.new_key("knowledge:read").key
    for target in approvals(service)[2:]:
        page = visitor.press(visitor.get(target), "", api_key=weak, decision="approve")
        assert (page.status_code, agent.key_id in visitor.get("/console").text) == (403, True)


def test_a_device_page_says_what_really_happened(service, visitor, monkeypatch):
    def decide(page, decision):
        return words(visitor.press(page, "Approve", decision=decision, scope="memory:read"))

    for is_collected in (False, True):
        login, _, target, _ = approvals(service)
        assert "Login approved" in decide(page := visitor.get(target), "approve")
        assert not is_collected or collect(service, login).is_success
        assert ("Too late" if is_collected else "Login denied") in decide(page, "deny")
        assert collect(service, login).is_error
    monkeypatch.setattr(families, "MOST_KEYS", 2)
    assert "Revoke one" in decide(visitor.get(approvals(service)[2]), "approve")


def test_a_double_click_on_a_link_signs_in_that_browser_alone(service, agent):
    link = agent.post("/console/links").json()["url"].partition(".example")[2]
    visitor, other = Visitor(service), Visitor(service)
    pages = [each.get(link, {"sec-fetch-site": "cross-site"}) for each in (visitor, other)]
    cookies = dict(visitor.cookies)
    for _ in range(2):
        visitor.cookies = dict(cookies)
        assert "Sign out" in visitor.post_form(link, form_of(pages[0], "Sign in")[1]).text
    assert other.press(pages[1], "Sign in").status_code == 410


def test_every_form_acts_once_when_it_is_sent_twice_at_once(service, agent, visitor):
    service.configure(WEBHOOK_ALLOWED_NETWORKS="127.0.0.1")
    tried = set()

    def twice(target, label, index=0, /, **fields):
        action, hidden = form_of(visitor.get(target), label, index)
        tabs = [copy.copy(visitor) for _ in range(2)]
        audited = "SELECT count(DISTINCT id) FROM memory_api.audit"
        before = service.value(audited)
        with ThreadPoolExecutor(2) as threads:
            first, second = threads.map(lambda tab: tab.post_form(action, hidden, **fields), tabs)
        assert (first.status_code, words(first)) == (200, words(second)), action
        assert service.value(audited) == before + 1, action
        tried.add(f"POST {action.partition('?')[0]}")
        return tabs[0].at

    memory = f"/console/memory?id={agent.remember('Tea')}"
    twice(memory, "Save", content="Mate", path="notes", bucket="default")
    twice(twice(memory, "Delete"), "Undo")
    twice(memory, "Erase")
    agent.remember("Tea", user_id="ana")
    twice("/console/memories/confirm?action=erase&user=ana", "Erase 1")
    base = twice("/console/knowledge", "Create", name="Book")
    twice(base, "Save", name="Manual")
    item = twice(base, "Add", title="T", content="Text", status="draft")
    twice(item, "Save", title="T", content="Other", status="draft")
    twice(item, "Erase")
    twice(base, "Erase")
    twice("/console/keys", "Create", label="k", life="Never", scope="memory:read")
    twice("/console/keys", "Revoke", 1)
    twice("/console/keys", "Replace", 0, keep_issued="yes")
    App(service).tokens(Writer.new(service, owner=agent.owner).key)
    twice("/console/assistants", "Disconnect")
    twice("/console/webhooks", "Add", url="http://127.0.0.1:1/")
    twice("/console/webhooks", "Delete")
    members, other = twice("/console/teams", "Create", name="Ours"), Writer.new(service)
    twice(members, "Invite", invitee=other.owner, role="viewer")
    twice(members, "Take back")
    service.operate("set_member", team="Ours", member=other.owner, role="admin")
    twice(members, "Set role", int(other.owner > agent.owner), role="viewer")
    twice(members, "Remove")
    ok(other.post("/v1/teams", {"name": "Theirs"}), 201)
    ok(other.post("/v1/teams/theirs/invitations", {"invitee": agent.owner, "role": "viewer"}), 201)
    twice("/console/teams", "Join")
    # An import knows its rows again by itself.
    assert {key for key in site.SIGNED_IN if "POST" in key} - tried == {"POST /console/transfer"}


def test_a_stale_page_destroys_nothing_that_has_changed_since(agent, visitor):
    memory_id = agent.remember("Old")
    agent.forget(memory_id)
    page = visitor.get("/console/memories", show="deleted")
    agent.restore(memory_id)
    agent.patch(memory_id, content="Rewritten")
    assert "Someone changed this" in words(visitor.press(page, "Erase"))
    [ticked] = found(r'name="memory" value="([^"]*)"', page)
    asking = visitor.get("/console/memories/confirm", action="erase", memory=ticked)
    assert "0 memories, and not the rest" in words(visitor.press(asking, "Erase 1"))
    assert agent.recall("Rewritten") == ["Rewritten"]


def test_revoking_warns_of_a_lock_out(service, agent):
    child = ok(agent.post("/v1/keys", {"scopes": ["keys:manage"], "label": "B"}), 201)["key"]
    page = Visitor.signed_in(service, child).get("/console/keys")
    assert "These end with it: the key “B”" in words(page)
    assert page.text.count("none of these keys will be left") == 1


def test_one_users_memories_are_found_exported_and_erased_in_every_state(agent, visitor):
    made = [agent.remember(f"Hers {n}", user_id="u-17") for n in range(30)]
    agent.remember("Newer", supersedes=made[0])
    agent.forget(made[1])
    agent.new_item(agent.new_base(), "Her file", user_id="u-17")
    agent.remember("His", user_id="bo")
    [hers] = found(r'href="([^"]*)">Show their 31', visitor.get("/console/memories", q="u-17 "))
    page = visitor.get(hers)
    exported = visitor.get(*found(r'href="([^"]*)">Export all', page)).text
    assert (exported.count("\n"), "Her file" in exported, "His" in exported) == (33, True, False)

    [erase] = found(r'href="([^"]*)">Erase all', page)
    stale = visitor.get(erase)
    agent.remember("Since", user_id="u-17")
    assert visitor.press(stale, "Erase 31 memories and 1 document").status_code == 409
    assert "Erased for good: 32" in words(visitor.press(visitor.get(erase), "Erase 32"))
    assert "user=u-17" in visitor.at
    assert [each["content"] for each in agent.listed(status="all")] == ["His"]
    for query in ("", "&q=his", "&user=bo&ticked=yes", "&show=expiring&user=bo"):
        assert visitor.get(f"/console/memories/confirm?action=erase{query}").status_code == 400


def test_filters_by_path_and_day_and_the_order_of_the_deleted(agent, visitor):
    days = {
        "a/1": "2024-03-01T00:00:00Z",
        "a/2": "2024-03-02T23:59:59Z",
        "b": "2024-03-03T00:00:00Z",
    }
    made = [agent.remember(path, path, created_at=at) for path, at in days.items()]
    assert rows(visitor.get("/console/memories?path=a/*")) == ["a/2", "a/1"]
    assert rows(visitor.get("/console/memories?from=2024-03-02&to=2024-03-02")) == ["a/2"]
    for each in (made[1], made[2], made[0]):
        agent.forget(each)
    assert rows(visitor.get("/console/memories", show="deleted")) == ["a/1", "b", "a/2"]
    for page in ("/console", "/console/memories"):
        assert "3 memories have been deleted" in words(visitor.get(page))


def test_each_bar_of_the_overview_leads_to_as_many_memories(service, agent, visitor):
    start = (service.now() + timedelta(days=62)).replace(
        day=1, hour=0, minute=0, second=0, microsecond=0
    )
    for seconds in (-1, 0, 1):
        agent.remember(f"At {seconds}", expires_at=(start + timedelta(seconds=seconds)).isoformat())
    bars = found(r'href="([^"]*)" aria-label="Those that', visitor.get("/console"))
    assert [rows(visitor.get(bar)) for bar in bars] == [["At -1"], ["At 0", "At 1"]]


def test_an_import_goes_on_only_with_its_own_file_and_dates_its_notes(agent, visitor, monkeypatch):
    visitor.upload({"a.md": b"Note"}, modified="1700000000000")
    assert agent.listed()[0]["created_at"] == "2023-11-14T22:13:20Z"
    monkeypatch.setattr(imports, "STEP_SECONDS", 0)
    monkeypatch.setattr(import_pages, "PAGE_LINES", 1)
    [values] = found(r"hx-vals='([^']*)'", visitor.upload({"a.csv": b"text\na\nb\nc"}))
    assert visitor.upload({"a.csv": b"text\nx\ny\nz"}, **json.loads(values)).status_code == 409


def test_no_message_has_the_apis_words(service, agent, visitor):
    old = agent.remember("Old")
    agent.remember("New", supersedes=old)
    assert "Edit" not in words(visitor.get("/console/memory", id=old))
    edit = {"content": "x", "path": "p", "bucket": "b", "version": 2}
    assert "A newer memory" in words(visitor.post(f"/console/memory/edit?id={old}", **edit))
    assert "The name is too long." in words(visitor.post("/console/knowledge", name="n" * 300))
    reader = Visitor.signed_in(service, agent.with_only("memory:read").key)
    assert "Others may be connected" in words(reader.get("/console/assistants"))


def test_erasing_all_is_refused_if_as_many_match_but_not_the_same(agent, visitor):
    first, second = agent.remember("A"), agent.remember("B")
    agent.forget(first)
    asking = visitor.get("/console/memories/confirm?action=erase&show=deleted")
    agent.restore(first)
    agent.forget(second)
    assert visitor.press(asking, "Erase 1").status_code == 409


def test_a_user_with_only_documents_can_be_erased(agent, visitor):
    agent.new_item(agent.new_base(), "File", user_id="d")
    [erase] = found(r'href="([^"]*)">Erase all', visitor.get("/console/memories?show=every&user=d"))
    visitor.press(visitor.get(erase), "Erase 0 memories and 1 document")
    assert agent.found_items("File") == []


def test_an_emptied_page_leads_to_the_first(agent, visitor):
    made = [agent.remember(f"{n}", user_id="ana") for n in range(26)]
    [second] = found(r'id="older" href="([^"]*)"', visitor.get("/console/memories?user=ana"))
    agent.forget(made[0])
    assert len(rows(visitor.get(second))) == 25


def test_a_person_erases_all_of_their_memories(agent, visitor):
    for typed in ("", "&path=*"):
        agent.forget(agent.remember("Deleted"))
        agent.remember("Ancient", bucket="other", created_at="0001-01-01T00:00:00Z")
        assert "Erase all" not in words(visitor.get(f"/console/memories?show=all{typed}"))
        page = visitor.get(f"/console/memories?show=every{typed}")
        visitor.press(visitor.get(*found(r'href="([^"]*)">Erase all', page)), "Erase 2 memories")
        assert agent.listed(status="all") == []


def test_a_file_and_an_assistant_are_called_by_their_names(service, agent, visitor):
    assert "work excel.csv" in words(
        visitor.upload({"excel.csv": b"text\ncaf\xe9"}, encoding="utf-8")
    )
    App(service).tokens(agent.key)
    assert "<code>Notes</code>" in visitor.get("/console/activity").text
