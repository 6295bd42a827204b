"""Signing in through an OpenID provider."""

import json
import socket
from urllib.parse import parse_qsl, urlsplit

import pytest

from memory_api.admin.step import OperatorError
from memory_api.config.settings import SettingsError, load
from tests.console.visitor import Visitor, found, rows, words
from tests.support.node_programs import openid_provider
from tests.support.oauth import ORIGIN, App, call_tool, query_of
from tests.support.writer import Writer

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def provider_settings():
    with openid_provider(ORIGIN) as chosen:
        yield chosen


@pytest.fixture(autouse=True)
def provider(service, provider_settings):
    service.configure(**provider_settings)


def person(service, email="ana@example.com", **claims):
    visitor = Visitor(service)
    assert "Sign out" in visitor.sign_in_as(email, **claims).text
    return visitor


def new_key(visitor):
    page = visitor.post("/console/keys", label="k", life="Never", scope="memory:write")
    return found(r'id="secret"[^>]*>(mos_[^<]*)', page)[0]


def link(visitor, email):
    [start] = found(r'href="(/oauth/sign-in[^"]*)"', visitor.get("/console/keys"))
    return visitor.sign_in_as(email, start)


def test_connecting_an_assistant_needs_no_key(service):
    app, visitor = App(service), Visitor(service)
    [start] = found(r'href="(/oauth/sign-in[^"]*)"', visitor.get(app.target()))
    consent = visitor.sign_in_as(" Ana@Example.com", start, subject="1")
    assert "You are signed in as ana@example.com" in words(consent)
    approved = visitor.press(consent, "Approve", decision="approve", scope="memory:write")
    token = app.redeem(query_of(approved)["code"]).json()["access_token"]
    call_tool(service, token, "remember", content="Drinks tea")
    assert "ana@" not in json.dumps(service.logs)

    renamed = person(service, "new@elsewhere.example", subject="1")
    assert rows(renamed.get("/console/memories")) == ["Drinks tea"]
    assert rows(renamed.get("/console/assistants")) == ["Notes Not verified"]
    assert rows(person(service, subject="2").get("/console/memories")) == []


def test_a_device_and_an_agent_are_approved_with_no_key(service):
    service.configure(TEMPORARY_AGENTS_ENABLED="true")
    login = service.request("POST", "/v1/auth/device/start").json()
    agent = service.request("POST", "/v1/agents/register").json()
    for target, button, said in (
        (f"/device?code={login['user_code']}", "Approve", "Login approved"),
        (f"/agents/bind?code={agent['claim_code']}", "Claim", "Claim sent"),
    ):
        visitor = Visitor(service)
        [start] = found(r'href="(/oauth/sign-in[^"]*)"', visitor.get(target))
        page = visitor.sign_in_as("ana@example.com", start)
        assert said in words(visitor.press(page, button, decision="approve", scope="memory:read"))


def test_only_the_listed_and_the_invited_get_in_and_only_by_a_verified_email(service):
    def gets_in(email, **claims):
        (visitor := Visitor(service)).sign_in_as(email, **claims)
        return visitor.is_signed_in

    for email in ("a@sub.example.com", "a@example.com.other.example", "a@notexample.com"):
        assert not gets_in(email)
    for doubt in (False, "false", None):
        assert not gets_in("a@example.com", email_verified=doubt)
    assert gets_in("a@example.org", email_verified="true")

    for email in ("Bo <BO@other.example>", "late@other.example"):
        service.operate("invite_person", email=email)
    assert gets_in("bo@other.example")
    service.pass_time(days=15)
    assert (gets_in("bo@other.example"), gets_in("late@other.example")) == (True, False)


def test_a_team_is_made_joined_and_left_in_the_console(service):
    ana = person(service)
    members = ana.post("/console/teams", name="Research")
    page = ana.press(members, "Invite", invitee=" BO@other.example ", role="viewer")
    assert rows(page) == ["ana@example.com You", "bo@other.example"]
    bo = person(service, "bo@other.example")
    assert "You are invited to 1 team" in words(bo.get("/console"))
    assert "Space: Research" in words(bo.press(bo.get("/console/teams"), "Join"))

    page = ana.get(ana.at)
    assert "needs an admin" in words(ana.press(page, "Leave"))
    page = ana.press(page, "Set role", 1, role="admin")
    assert "You are in no team" in words(ana.press(page, "Leave"))
    team = found(r"team=(\w+)", bo.get("/console/teams"))[0]
    told = rows(bo.get("/console/activity", team=team))
    assert told[1:4] == [
        "Gave you the admin's role", "Gave you the viewer's role",
        "Invited bo@other.example as viewer",
    ]  # fmt: skip


def test_a_reply_works_once_in_the_browser_that_asked_and_for_the_code_that_it_asked_for(service):
    visitor, other = Visitor(service), Visitor(service)
    other.get("/console/sign-in")
    back = visitor.at_the_provider("ana@example.com", "/oauth/sign-in?then=//evil.example")
    assert (other.get(back).status_code, other.is_signed_in) == (400, False)
    visitor.get(back)
    assert visitor.at == "/console"
    visitor.post("/console/sign-out")
    assert (visitor.get(back).status_code, visitor.is_signed_in) == (400, False)

    code = dict(parse_qsl(urlsplit(visitor.at_the_provider("ana@example.com")).query))["code"]
    asked = query_of(other.get("/oauth/sign-in"))
    assert asked["code_challenge_method"] == "S256"
    swapped = other.get("/oauth/signed-in", code=code, state=asked["state"])
    assert (swapped.status_code, other.is_signed_in) == (403, False)


def test_a_linked_sign_in_is_its_key_and_ends_with_it(service, agent, wait):
    agent.remember("Mine")
    person(service)
    weak = agent.with_only("memory:read")
    assert "is linked" in words(link(Visitor.signed_in(service, weak.key), "ana@example.com"))
    ana = person(service)
    assert rows(ana.get("/console/memories")) == ["Mine"]
    assert (
        ana.post("/console/keys", label="k", life="Never", scope="memory:read").status_code == 403
    )

    service.operate("replace_key", key_id=weak.key_id, keep_issued=True)
    wait(10)
    ana = person(service)
    service.operate("replace_key", key_id=weak.key_id)
    wait(10)
    assert not ana.is_signed_in
    assert "has ended" in words(ana.sign_in_as("ana@example.com"))
    link(Visitor.signed_in(service, agent.key), "ana@example.com")
    assert rows(person(service).get("/console/memories")) == ["Mine"]


def test_linking_strands_no_account_and_no_other_site_can_start_it(service, visitor):
    new_key(person(service))
    assert link(visitor, "ana@example.com").status_code == 409
    assert visitor.get("/oauth/sign-in", link="guess").status_code == 403


def test_a_person_cannot_lock_themselves_out_and_the_operator_can(service, wait):
    ana = person(service)
    own = service.value("SELECT id FROM memory_api.api_keys")
    assert rows(ana.get("/console/keys")) == []
    for action in ("revoke", "replace"):
        assert ana.post(f"/console/keys/{action}?id={own}").status_code == 404
    key = {"x-api-key": new_key(ana)}
    [listed] = service.operate("list_people")["people"]

    service.operate("set_disabled", person="ANA@example.com", disabled=True)
    wait(10)
    assert (ana.is_signed_in, service.get("/v1/keys", key).status_code) == (False, 401)
    for subject in (None, "another account with that email"):
        assert "disabled" in words(ana.sign_in_as("ana@example.com", subject=subject))
    with pytest.raises(OperatorError, match="disabled"):
        service.operate("create_key", scopes=["memory:read"], owner=listed["person"])

    service.operate("set_disabled", person=listed["person"], disabled=False)
    assert listed["person"] in person(service).get("/console").text
    assert service.get("/v1/keys", key).status_code == 401


def test_keys_work_while_the_provider_is_down(service, agent):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        service.configure(OIDC_ISSUER=f"http://127.0.0.1:{reserved.getsockname()[1]}")
        assert Visitor.signed_in(service, agent.key).get("/oauth/sign-in").status_code == 503


@pytest.mark.parametrize(
    "wrong",
    [
        {"OIDC_CLIENT_SECRET": ""},
        {"OIDC_ISSUER": "http://id.example"},
        {"OIDC_ISSUER": "http://localhost.id.example"},
        {"OIDC_ALLOWED_DOMAINS": "ana@example.com"},
        {"OIDC_ALLOWED_DOMAINS": "*.example.com"},
    ],
)
def test_a_setting_that_is_unsafe_or_could_mean_more_is_refused(wrong):
    right = {"OIDC_ISSUER": "https://id.example", "OIDC_CLIENT_ID": "a", "OIDC_CLIENT_SECRET": "b"}
    assert load(right).sign_in_domains == []
    with pytest.raises(SettingsError, match=next(iter(wrong))):
        load(right | wrong)


def test_a_lesser_keys_holder_does_not_speak_for_its_owner(service, agent, visitor, wait):
    lent, host = agent.with_only("memory:read"), Writer.new(service)
    link(Visitor.signed_in(service, lent.key), "bo@other.example")
    assert "Signs in with it: bo@other.example" in words(visitor.get("/console/keys"))
    host.post("/v1/teams", {"name": "Secret"})
    host.post("/v1/teams/secret/invitations", {"invitee": "bo@other.example", "role": "admin"})
    assert agent.post("/v1/teams/secret/join").status_code == 404
    service.operate("revoke_key", key_id=lent.key_id)
    wait(10)
    assert agent.owner not in person(service, "bo@other.example").get("/console").text
    service.operate("set_disabled", person="bo@other.example", disabled=True)
    assert agent.get("/v1/keys").is_success


def test_a_disabled_admin_leaves_no_way_back_in(service):
    ana = person(service)
    members = ana.post("/console/teams", name="Research")
    ana.press(members, "Invite", invitee="ana@home.example", role="admin")
    service.operate("set_disabled", person="ana@example.com", disabled=True)
    assert "not been invited" in words(Visitor(service).sign_in_as("ana@home.example"))
    assert service.operate("list_teams")["teams"][0]["members"][0]["active"] is False


def test_no_page_names_a_lesser_keys_holder_as_its_owner(service, agent):
    lent = Visitor.signed_in(service, agent.with_only("memory:read").key)
    link(lent, "bo@other.example")
    for visitor in (lent, person(service, "bo@other.example")):
        consent = words(visitor.get(App(service).target()))
        assert (f"signed in as {agent.owner[:8]}" in consent, "bo@" in consent) == (True, False)
        assert "bo@" not in visitor.get("/console").text


def test_disabling_an_owner_bars_their_own_sign_in_and_not_a_lesser_keys(service, agent, wait):
    link(Visitor.signed_in(service, agent.key), "ana@example.com")
    link(Visitor.signed_in(service, agent.with_only("memory:read").key), "bo@example.com")
    for _ in range(2):
        service.operate("set_disabled", person="ana@example.com", disabled=True)
    wait(10)
    for subject in (None, "another account with that email"):
        assert "disabled" in words(Visitor(service).sign_in_as("ana@example.com", subject=subject))

    person(service, "bo@example.com", subject="his other account")
    assert "has ended" in words(Visitor(service).sign_in_as("bo@example.com"))
    service.operate("invite_person", email="bo@example.com")
    assert agent.owner not in person(service, "bo@example.com").get("/console").text
    service.operate("set_disabled", person="ana@example.com", disabled=False)
    assert "has ended" in words(Visitor(service).sign_in_as("ana@example.com"))
