"""Getting into the console, staying in it, and what ends a session."""

import json
import time

import pytest

from memory_api.console import sessions, site
from tests.console.visitor import Visitor, found, words
from tests.support.command import run
from tests.support.oauth import ORIGIN, App, query_of

POSTS = [route.split()[1] for route in site.SIGNED_IN if route.startswith("POST")]
PAGES = [route.split()[1] for route in site.SIGNED_IN if route.startswith("GET")]


def link_for(service, headers):
    reply = service.request("POST", "/console/links", headers)
    assert reply.status_code == 201, reply.text
    return reply.json()["url"].removeprefix(ORIGIN)


def test_every_page_asks_a_stranger_to_sign_in_and_then_goes_on_to_it(service, agent):
    stranger = Visitor(service)
    for page in ("/", "/console/", *PAGES):
        assert "API key or owner token" in words(stranger.get(page)), page
    for action in POSTS:
        assert stranger.post(action).status_code == 401, action
    stranger.get("/console/memories", q="green tea")
    stranger.post(stranger.at, credential=agent.key)
    assert stranger.at == "/console/memories?q=green+tea"


@pytest.mark.parametrize(
    "then", ["https://evil.example", "//evil.example", "/consoles", "/console%0d"]
)
def test_signing_in_leads_only_to_the_console(service, agent, then):
    visitor = Visitor(service)
    visitor.sign_in(agent.key, f"/console/sign-in?then={then}")
    assert visitor.at == "/console"


@pytest.mark.parametrize("typed", [" {} \n", "Bearer {}", '"{}"'])
def test_a_credential_works_as_people_paste_it(service, agent, user, typed):
    for credential in (agent.key, user.token()):
        assert "Sign out" in Visitor(service).sign_in(typed.format(credential)).text


def test_a_wrong_credential_is_named_and_never_shown_again(service, agent, user):
    for wrong, said in [
        (agent.key[:-2], "That API key is not valid"),
        (user.token(secret="another secret"), "That credential is not valid"),
        ("é\0", "That credential is not valid"),
        (bytes(user.key).hex(), "should stay on your machine"),
    ]:
        page = Visitor(service).sign_in(wrong)
        assert (page.status_code, said in words(page), wrong in page.text) == (403, True, False)
        assert wrong not in json.dumps(service.logs, ensure_ascii=False)


def test_neither_the_cookie_nor_redis_holds_the_credential(service, agent, visitor):
    secret = agent.key.partition(":")[2]
    [key] = service.redis.keys("console:session:*")
    stored = key + service.redis.get(key)
    assert secret.encode() not in stored
    assert visitor.cookies["__Host-session"].encode() not in stored
    assert secret not in str(visitor.cookies)
    ended = visitor.post("/console/sign-out")
    assert "API key or owner token" in words(ended)
    assert service.redis.keys("console:session:*") == []


def test_a_session_ends_with_its_credential(service, agent, user, wait):
    by_key = Visitor.signed_in(service, agent.key)
    by_token = Visitor.signed_in(service, user.token(expires_at=int(time.time()) + 300))
    by_delegate = Visitor(service)
    by_delegate.get(user.post("/console/links", b"").json()["url"].removeprefix(ORIGIN))
    assert by_delegate.is_signed_in
    memory_id = agent.remember("Kept")

    service.operate("revoke_key", key_id=agent.key_id)
    assert by_key.post(f"/console/memory/erase?id={memory_id}").status_code == 401
    assert service.value("SELECT count(*) FROM memory_api.memories") == 1
    service.ledger.revoke_key(user.account_id, user.public_key)
    wait(301)
    assert [each.is_signed_in for each in (by_key, by_token, by_delegate)] == [False] * 3


def test_only_a_person_keeps_a_session_alive_and_not_for_ever(service, visitor, wait):
    [key] = service.redis.keys("console:session:*")
    service.redis.expire(key, 100)
    visitor.get("/console/memories", {"hx-request": "true"})
    assert service.redis.ttl(key) <= 100
    visitor.get("/console/memories")
    assert 100 < service.redis.ttl(key) <= sessions.IDLE_SECONDS
    wait(sessions.LONGEST_SECONDS)
    assert visitor.get("/console/memories", {"hx-request": "true"}).headers["hx-refresh"] == "true"
    assert not visitor.is_signed_in


def test_no_form_can_be_forged(service, agent, visitor):
    others_token = Visitor.signed_in(service, agent.key).form_token
    for action in POSTS:
        for forgery in (
            {"form_token": ""},
            {"form_token": others_token},
            {"headers": {"origin": "https://evil.example"}},
            {"headers": {"origin": "null"}},
        ):
            assert visitor.post(action, **forgery).status_code == 403, (action, forgery)
            assert service.refusal == "form_forged"
    assert visitor.post("/console/sign-out", {"origin": "https://evil.example"}).status_code == 403
    planted = Visitor(service).post("/console/sign-in", credential=agent.key)
    assert (planted.status_code, service.refusal) == (403, "form_forged")


def test_a_link_works_once_and_briefly(service, agent, wait):
    first, second = Visitor(service), Visitor(service)
    link = link_for(service, {"x-api-key": agent.key})
    first.get(link)
    assert (second.get(link).status_code, first.is_signed_in) == (410, True)
    assert link.partition("=")[2] not in json.dumps(service.logs)
    link = link_for(service, {"x-api-key": agent.key})
    wait(sessions.LINK_SECONDS)
    assert (second.get(link).status_code, second.is_signed_in) == (410, False)
    assert service.request("POST", "/console/links").status_code == 401


def test_a_link_from_a_site_or_for_another_owner_asks_first(service, user, visitor):
    for browser, headers in [(Visitor(service), {"sec-fetch-site": "cross-site"}), (visitor, {})]:
        link = link_for(service, user.bearer())
        assert user.owner in words(browser.get(link, headers))
        assert user.owner not in browser.get("/console").text
        browser.get(link, headers)
        assert user.owner in browser.post(link).text


def test_the_command_prints_a_link_for_a_delegate_key(service, user, url, monkeypatch):
    user.store(namespace="recipes")
    monkeypatch.setenv("MEMWAL_PRIVATE_KEY", bytes(user.key).hex())
    monkeypatch.setenv("MEMWAL_ACCOUNT_ID", user.account_id)
    printed = run("console", "--url", url).stdout.strip()
    page = Visitor(service).get(printed.removeprefix(ORIGIN))
    assert ("recipes" in words(page), "Metadata only" in words(page)) == (True, True)


def test_the_command_opens_the_team_that_it_is_given(service, agent, url, monkeypatch):
    team = service.operate("create_team", name="Research")["team_id"]
    service.operate("set_member", team=team, member=agent.owner, role="viewer")
    monkeypatch.setenv("MEMORY_API_KEY", agent.key)
    for owner, space in ((team, "Research"), (agent.owner, "Personal")):
        printed = run("console", "--url", url, "--owner", owner).stdout.strip()
        assert f"Space: {space}" in words(Visitor(service).get(printed.removeprefix(ORIGIN)))


def test_the_consent_page_shares_the_session(service, agent, visitor):
    app = App(service)
    page = visitor.get(app.target())
    [action], [key_id] = found(r'action="([^"]*)"', page), found(r'with" value="(\w+)"', page)
    approval = {"decision": "approve", "scope": "memory:read"}
    assert visitor.post(action, signed_in_with="mos_other", **approval).status_code == 403
    approved = visitor.post(action, signed_in_with=key_id, **approval)
    assert app.redeem(query_of(approved)["code"]).json()["scope"] == "memory:read"


def test_an_assistants_token_or_an_owner_token_approves_nothing(service, agent, user):
    token = App(service).tokens(agent.key)["access_token"]
    assert Visitor(service).sign_in(token).status_code == 403
    assert service.request("POST", "/console/links", {"authorization": f"Bearer {token}"}).is_error
    page = Visitor.signed_in(service, user.token()).get(App(service).target())
    assert "signed_in_with" not in page.text
