"""Revoked: each credential is taken away at the worst moment, and tried every few seconds."""

from datetime import UTC, datetime, timedelta
from functools import partial
from unittest.mock import patch

import pytest

from memory_api.auth import account_cache, api_keys, scopes, user_tokens
from tests.promises.doors import DATA_SCOPES, OPEN_DOORS, Data, token_of
from tests.promises.sabotage import break_python
from tests.promises.verdict import caught, require
from tests.support import oauth
from tests.support.writer import Writer, ok

LIMIT_SECONDS = 30


def key_removed(service, user):
    return user.get, lambda: service.ledger.revoke_key(user.account_id, user.public_key)


def signer_deactivated(service, user):
    return user.get, lambda: service.ledger.set_active(user.account_id, False)


def token_owner_deactivated(service, user):
    token = user.bearer()
    return lambda: service.get(user.path(), token), signer_deactivated(service, user)[1]


def api_key_revoked(service, user):
    agent = service.new_key("memory:read", owner=user.owner)
    return lambda: agent.get(user.path()), lambda: service.operate(
        "revoke_key", key_id=agent.key_id
    )


def grants_key_revoked(service, user):
    service.configure(PUBLIC_URL=oauth.ORIGIN)
    agent = service.new_key("memory:read", "memory:write", owner=user.owner)
    token = oauth.App(service).tokens(agent.key)["access_token"]
    return (
        lambda: oauth.call_tool(service, token, "recall", query="anything"),
        lambda: service.operate("revoke_key", key_id=agent.key_id),
    )


def by_its_holder(method, path, ends):
    """A key with a child that has approved an assistant. `ends` says which is then tried."""

    def revocation(service, user):
        service.configure(PUBLIC_URL=oauth.ORIGIN)
        parent = service.new_key(*scopes.ALL, owner=user.owner)
        child = parent.post("/v1/keys", {"scopes": scopes.USUAL}).json()
        tokens = {
            "key": child["key"],
            "grant": oauth.App(service).tokens(child["key"])["access_token"],
        }
        [connection] = parent.get("/v1/connections").json()["connections"]

        def revoke():
            # As another process would, which leaves this one's cache as it is.
            with patch.object(api_keys, "forget_recent"):
                target = path.format(key=child["id"], connection=connection["id"])
                assert parent.request(method, target).is_success

        return lambda: oauth.call_tool(service, tokens[ends], "recall", query="anything"), revoke

    return revocation


SELF_SERVICE = [
    by_its_holder("DELETE", "/v1/keys/{key}", "key"),
    by_its_holder("DELETE", "/v1/keys/{key}", "grant"),
    by_its_holder("POST", "/v1/keys/{key}/replace", "key"),
    by_its_holder("DELETE", "/v1/connections/{connection}", "grant"),
    by_its_holder("POST", "/v1/auth/token/revoke-self", "key"),
    by_its_holder("POST", "/v1/auth/token/revoke-self", "grant"),
]


def member_removed(service, user):
    team = service.operate("create_team", name="ours")["team_id"]
    service.operate("set_member", team=team, member=user.owner, role="viewer")
    agent = service.new_key("memory:read", owner=user.owner, team=team)
    return (
        lambda: agent.get("/v1/memories"),
        lambda: service.operate("remove_member", team=team, member=user.owner),
    )


ON_CHAIN = [key_removed, signer_deactivated, token_owner_deactivated]


def check_revoked(read, wait, since=0, meanwhile=lambda second: None):
    for second in range(since + 2, LIMIT_SECONDS + 10, 2):
        wait(2)
        meanwhile(second)
        served = read().status_code == 200
        require(second < LIMIT_SECONDS or not served, "Revoked", f"served after {second} s")


def check_across_processes(service, user, wait, revocation):
    read, revoke = revocation(service, user)
    assert read().status_code == 200
    revoke()
    # A new process takes the reading from Redis, where it must not begin a new life.
    check_revoked(read, wait, meanwhile=lambda second: second == 20 and service.configure())


@pytest.mark.parametrize(
    "revocation", [*ON_CHAIN, api_key_revoked, grants_key_revoked, member_removed, *SELF_SERVICE]
)
def test_a_credential_stops_within_30_seconds(service, user, wait, revocation):
    check_across_processes(service, user, wait, revocation)


@pytest.mark.parametrize("revocation", ON_CHAIN)
def test_a_chain_outage_does_not_put_a_revocation_off(service, user, wait, revocation):
    read, revoke = revocation(service, user)
    assert read().status_code == 200
    revoke()
    service.chain.fail()

    check_revoked(read, wait)


@pytest.mark.parametrize("route", ["browse", "summary", "memories/kept"])
@pytest.mark.parametrize("revocation", [*ON_CHAIN, api_key_revoked])
def test_browsing_stops_as_soon(service, user, wait, monkeypatch, revocation, route):
    user.store("kept")
    monkeypatch.setattr(user, "path", partial(user.path, route))
    check_across_processes(service, user, wait, revocation)
    assert service.logs[-1]["status"] == 401


def test_the_30_seconds_count_from_the_start_of_a_slow_read(service, user, wait):
    read, revoke = key_removed(service, user)

    def slowly(answer, *_):
        service.chain.tamper = None
        revoke()
        wait(10)
        return answer

    service.chain.tamper = slowly
    assert read().status_code == 200

    check_revoked(read, wait, since=10)


def test_a_lagging_node_does_not_bring_a_revoked_key_back(service, user, wait):
    read, revoke = key_removed(service, user)
    answers = []
    service.chain.tamper = lambda answer, *_: answers.append(answer) or answer
    assert read().status_code == 200
    revoke()
    wait(LIMIT_SECONDS)
    assert read().status_code == 401

    service.chain.tamper = lambda *_: answers[0]
    for _ in range(8):
        wait(30)
        service.configure()
        require(read().status_code in (401, 503), "Revoked", "an old version was believed")


class Minted:
    """A user token of a key that has a parent, and the ways in which it can end."""

    def __init__(self, service, wait, ending):
        service.configure(MEMORY_OS_RATE_LIMIT_ENABLED="false")
        self.service, self.wait = service, wait
        self.parent = Writer.new(service)
        self.app = self.parent.with_only(*DATA_SCOPES)
        asked, token = {"scopes": scopes.ALL}, {}
        if ending == "key_expires":
            asked["expires_at"] = (datetime.now(UTC) + timedelta(minutes=10)).isoformat()
        if ending == "token_expires":
            token["expires_in"] = 600
        if ending.startswith("member"):
            self.team = token["team_id"] = service.operate("create_team", name="ours")["team_id"]
            admin = service.new_user().owner
            for member in (self.parent.owner, admin):
                service.operate("set_member", team=self.team, member=member, role="admin")
            self.app = Writer.new(service, *DATA_SCOPES, owner=admin, team=self.team)
        made = ok(self.parent.post("/v1/keys", asked), 201)
        self.key = Writer(service, made["key"], made["id"], self.parent.owner)
        self.token = token_of(self.key, **token)
        self.ana = Data(self.app, self.app.new_base(), "ana", "quokka tea")
        self.ana.fill()

    def send(self, door, attempt):
        return door.send(self.token, self.ana.aimed(attempt))

    def key_revoked(self):
        ok(self.parent.request("DELETE", f"/v1/keys/{self.key.key_id}"))

    def key_replaced(self, **options):
        ok(self.parent.post(f"/v1/keys/{self.key.key_id}/replace", options))

    def key_replaced_after_a_rotation(self):
        self.key_replaced(keep_issued=True)
        self.key_replaced()

    def parent_revoked(self):
        self.service.operate("revoke_key", key_id=self.parent.key_id)

    def parent_replaced(self):
        self.service.operate("replace_key", key_id=self.parent.key_id)

    def token_expires(self):
        self.wait(600)
        self.service.pass_time(seconds=600)

    key_expires = token_expires

    def member_removed(self):
        self.service.operate("remove_member", team=self.team, member=self.parent.owner)

    def member_suspended(self):
        member = {"team": self.team, "member": self.parent.owner}
        self.service.operate("set_member", role="admin", active=False, **member)


def check_user_token(service, wait, ending, doors):
    minted = Minted(service, wait, ending)
    working = [
        (door, next(each for each in door.attempts() if minted.send(door, each).served))
        for door in doors
    ]
    # As another process would, which leaves this one's cache as it is.
    with patch.object(api_keys, "forget_recent"):
        getattr(minted, ending)()
    wait(LIMIT_SECONDS)

    answers = {str(door): minted.send(door, attempt) for door, attempt in working}
    admitted = {name: answer.status for name, answer in answers.items() if not answer.is_refusal}
    require(not admitted, "Revoked", admitted)


SLOW_ENDINGS = [
    "key_replaced_after_a_rotation",
    "key_expires",
    "parent_replaced",
    "member_suspended",
]


@pytest.mark.parametrize(
    "ending",
    [
        "key_revoked", "key_replaced", "token_expires", "parent_revoked", "member_removed",
        *(pytest.param(each, marks=pytest.mark.slow) for each in SLOW_ENDINGS),
    ],
)  # fmt: skip
def test_a_user_token_stops_on_every_operation(service, wait, ending):
    check_user_token(service, wait, ending, OPEN_DOORS)


def test_a_user_token_outlives_a_replacement_that_keeps_what_was_issued(service, wait):
    minted = Minted(service, wait, "key_replaced")
    minted.key_replaced(keep_issued=True)
    wait(LIMIT_SECONDS)

    assert minted.token.recall("quokka")


def test_the_checker_catches_a_user_token_that_never_expires(service, wait, monkeypatch):
    break_python(monkeypatch, user_tokens.identify, "time.time() <", "0 <")

    with caught("Revoked"):
        check_user_token(service, wait, "token_expires", OPEN_DOORS[:1])


def test_the_checker_catches_a_reading_whose_age_starts_again(service, user, wait, monkeypatch):
    restarted = "type=Reading); reading = msgspec.structs.replace(reading, started_at=time.time())"
    break_python(monkeypatch, account_cache.AccountCache._adopt, "type=Reading)", restarted)

    with caught("Revoked"):
        check_across_processes(service, user, wait, key_removed)


def test_the_checker_catches_a_key_that_is_cached_too_long(service, user, wait, monkeypatch):
    monkeypatch.setattr(api_keys, "CACHE_SECONDS", 60)
    read, revoke = api_key_revoked(service, user)
    read()
    revoke()

    with caught("Revoked"):
        check_revoked(read, wait)
