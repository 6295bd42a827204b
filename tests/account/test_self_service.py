"""A person's own keys and connections, and device login."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from unittest.mock import MagicMock

import pytest

from memory_api.account import claims, device_login, families
from memory_api.auth import api_keys, grants, sandboxes, scopes, user_tokens
from memory_api.auth.audit import by_the_operator
from memory_api.errors import Forbidden
from tests.support.command import eventually, run
from tests.support.oauth import ORIGIN, App, call_tool, submit
from tests.support.writer import Writer, ok


@pytest.fixture
def person(service):
    service.configure(PUBLIC_URL=ORIGIN)
    return Writer.new(service, *scopes.USUAL, scopes.MANAGE_KEYS)


def child_of(parent, *granted, **fields):
    made = ok(parent.post("/v1/keys", {"scopes": granted or scopes.USUAL, **fields}), 201)
    return Writer(parent.service, made["key"], made["id"], parent.owner)


def key_ids(agent):
    return [key["id"] for key in ok(agent.get("/v1/keys"))["keys"]]


def works(service, token):
    return call_tool(service, token, "get_mcp_identity").status_code == 200


def test_a_key_reaches_what_came_of_it_and_a_manager_all_of_its_owners(person, service):
    child, sibling = child_of(person, label="Laptop"), person.with_only(*scopes.USUAL)
    stranger = Writer.new(service)

    assert key_ids(person) == [person.key_id, child.key_id, sibling.key_id]
    assert (key_ids(child), key_ids(sibling)) == ([child.key_id], [sibling.key_id])
    for agent in (child, sibling, stranger):
        assert agent.request("DELETE", f"/v1/keys/{person.key_id}").status_code == 404
    assert person.post(f"/v1/keys/{sibling.key_id}/replace").status_code == 404
    assert child.key not in person.get("/v1/keys").text

    ok(person.request("DELETE", f"/v1/keys/{sibling.key_id.upper()}"))
    assert sibling.get("/v1/keys").status_code == 401
    ok(person.post("/v1/auth/token/revoke-self", {}))
    assert [agent.get("/v1/keys").status_code for agent in (person, child)] == [401, 401]


def test_a_new_key_is_no_stronger_and_lives_no_longer_than_its_parent(person, monkeypatch):
    for granted in (["memory:hard_delete"], ["*"]):
        assert person.post("/v1/keys", {"scopes": granted}).status_code == 403
    assert person.post("/v1/keys", {"scopes": ["everything"]}).status_code == 422
    assert child_of(person).post("/v1/keys", {"scopes": ["memory:read"]}).status_code == 403

    brief = child_of(person, scopes.MANAGE_KEYS, scopes.READ, expires_at="2100-01-01T00:00:00Z")
    grandchild = child_of(brief, " Memory:Read ", expires_at="2200-01-01T00:00:00Z")
    [listed] = ok(grandchild.get("/v1/keys"))["keys"]
    assert (listed["expires_at"], listed["parent_id"]) == ("2100-01-01T00:00:00Z", brief.key_id)

    monkeypatch.setattr(families, "MOST_KEYS", 4)
    assert (
        person.post("/v1/keys", {"scopes": ["memory:read"]}).headers["x-error-code"]
        == "quota_exceeded"
    )


def test_keys_and_grants_that_came_of_one_key_share_its_budgets(person, service):
    child = child_of(child_of(person, *scopes.USUAL, scopes.MANAGE_KEYS))
    token = App(service).tokens(child.key)["access_token"]
    service.configure(MEMORY_OS_RATE_LIMIT_MEMORY_SEARCH=2)

    statuses = [
        call_tool(service, each, "recall", query="a").status_code
        for each in (child.key, token, person.key)
    ]

    assert statuses == [200, 200, 429]
    assert call_tool(service, person.with_only(scopes.READ).key, "recall", query="a").is_success


def test_one_assistant_is_disconnected_and_the_others_outlive_a_replaced_key(person, service):
    first, second = (
        App(service, client_name=name).tokens(person.key)["access_token"] for name in "AB"
    )
    child = child_of(person)
    service.pass_time(minutes=5)
    assert works(service, second)
    newer, older = ok(person.get("/v1/connections"))["connections"]
    assert (newer["client_name"], newer["scopes"]) == ("B", list(scopes.USUAL))
    assert newer["last_used_at"] > older["last_used_at"]
    assert [key["last_used_at"] is None for key in ok(person.get("/v1/keys"))["keys"]] == [
        False,
        True,
    ]
    assert ok(child.get("/v1/connections")) == {"connections": []}
    assert child.request("DELETE", f"/v1/connections/{older['id']}").status_code == 404

    ok(person.request("DELETE", f"/v1/connections/{older['id']}"))
    replaced = ok(person.post(f"/v1/keys/{person.key_id}/replace", {"keep_issued": True}))["key"]

    tokens = (first, second, person.key, replaced, child.key)
    assert [works(service, token) for token in tokens] == [False, True, False, True, True]


def test_a_teams_key_manages_nothing_personal(person, service):
    team = service.operate("create_team", name="ours")["team_id"]
    service.operate("set_member", team=team, member=person.owner, role="admin")
    bound = Writer.new(service, owner=person.owner, team=team)
    assert key_ids(bound) == [bound.key_id]
    assert bound.post("/v1/keys", {"scopes": ["memory:read"]}).status_code == 403


def test_the_commands_do_the_same(person, service, url, monkeypatch):
    App(service, client_name="Desk\x1b[2J").tokens(person.key)
    monkeypatch.setenv("MEMORY_API_URL", url)
    monkeypatch.setenv("MEMORY_API_KEY", person.key)

    made = run(
        "my-keys", "create", "--scope", "memory:read", "--label", "CI", "--expires", "1d"
    ).stdout
    assert f"{made[:20]}  CI" in run("my-keys", "list").stdout
    assert run("my-keys", "revoke", made).stdout == f"Revoked {made[:20]}\n"
    keeping = ("--keep-issued", "--database-url", service.database_url)
    monkeypatch.setenv("MEMORY_API_KEY", run("keys", "replace", person.key_id, *keeping).stdout)
    again = run("my-keys", "replace", person.key_id, "--keep-issued")
    monkeypatch.setenv("MEMORY_API_KEY", again.stdout)
    assert "Desk\\x1b" in run("connections", "list").stdout
    [connection] = json.loads(run("connections", "list", "--json").stdout)
    assert run("connections", "disconnect", connection["id"]).exit_code == 0
    assert run("connections", "list").stdout == ""
    assert works(service, run("my-keys", "replace", person.key_id).stdout.strip())


class Device:
    def __init__(self, service, **fields):
        self.service = service
        asked = {"client_id": "xmemo-cli", "token_type": "mcp_token", "cli_version": "0.4.176"}
        self.login = ok(self.post("start", asked | fields))
        self.path = self.login["verification_uri_complete"].removeprefix(ORIGIN)

    def post(self, step, body):
        return self.service.request(
            "POST", f"/api/v1/auth/device/{step}", {}, json.dumps(body).encode()
        )

    def poll(self):
        grant = {"grant_type": "urn:ietf:params:oauth:grant-type:device_code"}
        return self.post("token", grant | {"device_code": self.login["device_code"]}).json()


def test_a_device_gets_its_own_key_once_and_logs_out_with_it(person, service):
    device = Device(service, scopes=["memory:read", "memory:write", "ledger:read", "keys:manage"])
    typed = service.get(f"/device?code=+{device.login['user_code'].lower().replace('-', '')}")
    assert re.findall(r'name="scope" value="([^"]+)"', typed.text) == list(scopes.USUAL)
    page = service.get(device.path)
    assert submit(service, page, device.path, api_key="wrong").status_code == 403
    assert device.poll()["error"] == "authorization_pending"

    for _ in range(2):
        approved = submit(service, page, device.path, api_key=person.key, scope=[scopes.READ])
        assert "Login approved" in approved.text
    signed_in = device.poll()

    assert (signed_in["scope"], signed_in["user"]["user_id"]) == (scopes.READ, person.owner)
    assert device.poll()["error"] == "expired_token"
    assert "Login approved" in service.get(device.path).text
    assert len(key_ids(person)) == 2
    ok(
        service.request(
            "POST", "/v1/auth/token/revoke-self", {"x-api-key": signed_in["access_token"]}
        )
    )
    assert (works(service, signed_in["access_token"]), works(service, person.key)) == (False, True)


def test_a_denied_login_and_one_whose_key_has_ended_give_nothing(person, service):
    denied, orphaned = Device(service), Device(service)
    page = service.get(denied.path)
    submit(service, page, denied.path, decision="deny")
    assert "Login denied" in submit(service, page, denied.path, api_key=person.key).text
    submit(service, service.get(orphaned.path), orphaned.path, api_key=person.key)
    service.operate("revoke_key", key_id=person.key_id)

    assert [each.poll()["error"] for each in (denied, orphaned)] == ["access_denied"] * 2
    assert service.get("/device?code=BBBB-BBBB").status_code == 404


def test_an_old_secret_cannot_use_its_last_seconds_to_take_the_key_back(person, service):
    ok(person.get("/v1/keys"))
    service.operate("replace_key", key_id=person.key_id)
    ok(person.get("/v1/keys"))
    assert person.post(f"/v1/keys/{person.key_id}/replace").status_code == 401
    assert person.post("/v1/keys", {"scopes": ["memory:read"]}).status_code == 401


@pytest.mark.parametrize("by", ["holder", "operator"])
def test_replacing_a_key_ends_all_that_a_thief_made_with_it(person, service, by):
    child = child_of(person, *scopes.USUAL, scopes.MANAGE_KEYS)
    stolen = [person.key, child.key, child_of(child).key]
    stolen += [App(service).tokens(key)["access_token"] for key in stolen[:2]]
    uncollected = Device(service)
    login = device_login.waiting(uncollected.login["user_code"])
    admitted = api_keys.identify(person.key)
    device_login.approve(login, admitted, list(scopes.USUAL))
    service.configure(TEMPORARY_AGENTS_ENABLED="true")
    sandbox = claims.by_code(service.request("POST", "/v1/agents/register").json()["claim_code"])
    consent = grants.Approval(App(service).id, person.key_id, f"{ORIGIN}/mcp", "c", "http://a")

    if by == "holder":
        replaced = ok(person.post(f"/v1/keys/{person.key_id}/replace"))["key"]
    else:
        replaced = service.operate("replace_key", key_id=person.key_id)["key"]
        api_keys.forget_recent()

    assert [works(service, token) for token in (replaced, *stolen)] == [True] + [False] * 5
    assert uncollected.poll()["error"] == "access_denied"
    act = by_the_operator()
    for sent_just_before in (
        lambda: families.issue(act, person.key_id, admitted.key_hash, scopes.USUAL, "late"),
        lambda: grants.approve(admitted, act.audit_id, consent, scopes.USUAL, b"form"),
        lambda: claims.claim(sandbox, admitted),
    ):
        with pytest.raises(Forbidden):
            sent_just_before()


@pytest.mark.parametrize("first", ["thief", "client"])
def test_a_refresh_token_stolen_within_the_window_ends_its_grant_later(person, service, first):
    app = App(service)
    shared = app.tokens(person.key)["refresh_token"]
    tokens = {who: app.refresh(shared).json()["refresh_token"] for who in ("client", "thief")}
    service.pass_time(minutes=60)
    going_on = ok(app.refresh(tokens.pop(first)))
    service.pass_time(minutes=11)

    [other] = tokens.values()
    assert app.refresh(other).status_code == 400
    assert not works(service, going_on["access_token"])


def test_an_assistant_that_refreshes_with_each_of_its_tokens_stays_signed_in(person, service):
    app = App(service)
    tokens = [app.tokens(person.key)["refresh_token"]] * 3
    for _ in range(3):
        service.pass_time(minutes=60)
        tokens = [ok(app.refresh(token))["refresh_token"] for token in tokens]


def test_a_connection_is_its_persons_and_needs_no_key(person, service):
    token = App(service).tokens(person.key)["access_token"]
    service.db.execute("UPDATE memory_api.oauth_grants SET key_id = NULL")
    made = call_tool(service, token, "remember", content="tea", path="p").json()["result"]
    written_by = person.memory(made["structuredContent"]["id"])["written_by"]
    assert (written_by["person"], written_by["key_id"]) == (person.owner, None)

    [connection] = ok(person.get("/v1/connections"))["connections"]
    assert ok(child_of(person).get("/v1/connections"))["connections"] == []
    ok(person.request("DELETE", f"/v1/connections/{connection['id']}"))
    assert not works(service, token)


def test_collecting_a_claimed_agents_key_does_not_deadlock_with_a_replacement(person, service):
    sandbox = claims.by_code(sandboxes.register("agent").claim_code)
    service.db.execute(
        "UPDATE memory_api.sandboxes SET status = 'claimed', claimed_with = %s", (person.key_id,)
    )
    replacing = service.writer()
    replacing.execute("SELECT FROM memory_api.api_keys FOR UPDATE")
    with ThreadPoolExecutor() as pool:
        act, claimed = by_the_operator(), sandbox._replace(claimed_with=person.key_id)
        collected = pool.submit(claims.collect_key, act.audit_id, claimed)
        eventually(lambda: service.value("SELECT count(*) FROM pg_locks WHERE NOT granted"))
        replacement = (person.key_id, b"new", *act.arguments())
        replacing.execute("SELECT routines.replace_key(%s, %s, false, %s, %s)", replacement)
        replacing.commit()
        assert collected.result() is None


def test_after_a_rotation_the_old_secret_signs_nothing_once_its_tokens_are_over(
    person, service, wait, monkeypatch
):
    def token_of(key, seconds):
        asked = {"user_id": "ana", "expires_in": seconds}
        return ok(replace(person, key=key).post("/v1/user-tokens", asked), 201)["token"]

    kept = token_of(person.key, 7200)
    token_of(person.key, 60)
    new = ok(person.post(f"/v1/keys/{person.key_id}/replace", {"keep_issued": True}))["key"]
    # As its holder could, with no help from the server.
    with monkeypatch.context() as offline:
        offline.setattr(user_tokens, "database", MagicMock())
        offline.setattr(api_keys, "hold", lambda *_: api_keys.Held(person.owner, None, None))
        self_signed, _ = user_tokens.mint(person.key, "bo", [scopes.READ], None, 86_400)

    def statuses(*tokens):
        service.pass_time(minutes=70)
        wait(70 * 60)
        return [replace(person, key=each).get("/v1/memories").status_code for each in tokens]

    assert statuses(kept, self_signed) == [200, 200]
    assert statuses(kept, self_signed, token_of(new, 7200)) == [401, 401, 200]
