"""Real replies fit the description. `world` checks each exchange; these tests provoke them."""

import socket
import uuid
from dataclasses import replace

import httpx
import pytest
from jsonschema import ValidationError

from memory_api.api.inputs import MOST_BODY_BYTES
from memory_api.auth import scopes
from memory_api_common.addresses import random_address
from tests.openapi import contract
from tests.openapi.contract import OPERATIONS, SERVED
from tests.support import oauth

ALWAYS_REFUSED = {"GET /mcp": 405, "DELETE /mcp": 405}
# The second prefix's errors come from the same code and the same components.
FIRST_PREFIX = {key: each for key, each in SERVED.items() if " /api/v1/" not in key}
MEDIA_TYPES = ("application/json", "application/problem+json")


def describing(status):
    keys = [key for key, operation in FIRST_PREFIX.items() if str(status) in operation["responses"]]
    assert keys
    return keys


def statuses(world, call):
    """The statuses of a refusal, asked for in each shape of error."""
    shapes = (replace(call, headers=call.headers | {"accept": each}) for each in MEDIA_TYPES)
    return {world.send(each).status_code for each in shapes}


@pytest.fixture
def dead_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


def assert_succeeds_with_each_credential(world, key):
    for security in SERVED[key]["security"] or [{}]:
        reply = world.send(replace(world.call(key), security=security))
        assert reply.status_code in (200, 201, 303, ALWAYS_REFUSED.get(key)), (key, reply.text)


def test_every_operation_succeeds_with_each_credential_and_only_the_scope_that_it_names(world):
    for key in OPERATIONS:
        assert_succeeds_with_each_credential(world, key)


def test_every_alias_is_served_as_its_operation_is_described(world):
    aliases = [key for key in SERVED if key not in OPERATIONS]
    assert {"GET /ready", "GET /v1/memories/search", "POST /api/v1/remember"} <= set(aliases)
    for key in aliases:
        assert_succeeds_with_each_credential(world, key)


def test_replies_to_a_key_that_may_read_fit_too(world):
    for key, operation in FIRST_PREFIX.items():
        if operation["tags"] == ["Memories"]:
            reply = world.send(replace(world.call(key), security={"ApiKey": scopes.ALL}))
            assert reply.is_success, key


def test_the_feeds_variations_fit(world):
    user = world.user
    first = user.page(limit=1)
    rest = user.page(after=first["next_cursor"])
    assert first["has_more"]
    assert rest["memories"]
    assert user.page(start="now")["memories"] == user.page("namespaces", start="now")["namespaces"]
    assert user.page("browse", cursor=user.page("browse", limit=1)["next_cursor"])["memories"]
    user.store(expires_at="2999-01-01Z", agent_id=user.public_key.hex())
    assert user.page("summary", include="namespaces")["expiries"]
    gone = user.store(namespace="work")
    cursor = user.page(namespace="work")["next_cursor"]
    user.delete(gone)
    assert user.page(after=cursor, namespace="work")["deleted"]
    assert world.service.new_user().page()["next_cursor"] is None
    world.service.pass_time(days=31)
    assert user.page(after=rest["next_cursor"])["must_resync"]


def test_the_agent_routes_variations_fit(world):
    agent = world.agent
    memory = {"content": "Tea at four", "path": "a", "idempotency_key": "k", "importance": 1}
    memory |= {"provenance": [1], "metadata": {"a": 1}, "expires_at": "2999-01-01T00:00:00Z"}
    made = agent.post("/v1/remember", memory).json()
    assert agent.post("/v1/remember", memory).status_code == 200
    assert agent.post("/v1/remember", memory | {"path": "b"}).status_code == 409
    assert agent.get("/v1/recall", query="tea today", owner_timezone="UTC").json()["time_window"]
    context = agent.post("/v1/recall/context", {"query": "tea", "include_knowledge": True}).json()
    assert {"citation" in item for item in context["items"]} == {True, False}
    project = agent.post("/v1/projects/atlas/context", {"durable_query": "tea"}).json()
    assert project["durable_context"]["items"]
    assert agent.get("/v1/memories", limit=1).json()["next_offset"] == 1
    for mode in ("redact", "hard_delete"):
        assert agent.post(f"/v1/memories/{made['id']}/forget", {"mode": mode}).is_success
    assert agent.post("/v1/remember", memory).status_code == 409


def test_each_step_of_a_claim_fits(world):
    confirm = world.call("POST /v1/agents/bind/confirm-current-user")
    for key in describing(428):
        call = replace(world.call(key), security={"TemporaryToken": []})
        assert statuses(world, replace(call, temporary=confirm.temporary)) == {428}, key
    assert statuses(world, replace(confirm, body={"confirmation_token": "wrong"})) == {403}
    assert world.send(confirm).status_code == 200
    assert statuses(world, confirm) == {409}
    assert confirm.temporary.post("/v1/agents/bind/deny-current-user").status_code == 409
    assert "formal_token" in confirm.temporary.get("/v1/agents/status").json()
    assert world.service.get(f"/agents/bind?code={confirm.temporary.claim_code}").status_code == 200
    assert world.service.get("/agents/bind?code=unknown").status_code == 404


def test_oauths_refusals_fit(world):
    app, service = world.app, world.service
    assert oauth.register(service, token_endpoint_auth_method="client_secret_basic").is_success
    assert oauth.register(service, redirect_uris=["http://app.example"]).status_code == 400
    assert app.authorize(scope="everything").status_code == 400
    assert oauth.submit(service, app.authorize(), api_key="wrong").status_code == 403
    assert app.refresh(app.tokens(world.agent.key)["refresh_token"]).status_code == 200
    assert app.authorize(response_type="token").status_code == 302
    assert app.redeem("wrong").status_code == 400
    for key in ("POST /oauth/token", "POST /oauth/revoke"):
        call = world.call(key)
        assert statuses(world, replace(call, form=call.form | {"client_id": "unknown"})) == {401}


def test_mcps_other_replies_fit(world):
    call = world.call("POST /mcp")

    def sent(**changes):
        return world.send(replace(call, **changes))

    assert sent(body={"jsonrpc": "2.0", "method": "notifications/initialized"}).status_code == 202
    assert "error" in sent(body={"jsonrpc": "2.0", "id": "a", "method": "unknown"}).json()
    assert sent(body=b"{").status_code == 400
    assert sent(headers={"content-type": "text/plain"}).status_code == 400
    assert sent(headers={"accept": "text/html"}).status_code == 406
    assert sent(headers={"origin": "https://other.example"}).status_code == 403


def test_an_operation_that_names_a_credential_refuses_a_caller_without_one(world):
    for key, operation in FIRST_PREFIX.items():
        if operation["security"] and all(operation["security"]):
            assert statuses(world, replace(world.call(key), security={})) == {401}, key


def test_an_operation_that_names_a_scope_refuses_a_key_without_it(world):
    for key, operation in FIRST_PREFIX.items():
        for needed in (each["ApiKey"] for each in operation["security"] if each.get("ApiKey")):
            others = [name for name in scopes.ALL if needed[0] not in scopes.ALLOWS[name]]
            call = replace(world.call(key), security={"ApiKey": others})
            assert statuses(world, call) == {403}, key


def test_the_read_routes_refusals_fit(world):
    for key in describing(426):
        signed = world.call(key)
        assert statuses(world, replace(signed, headers={"x-nonce": ""})) == {426}, key
        assert world.send(replace(signed, headers={"x-timestamp": "1"})).status_code == 401
    for key in (key for key in OPERATIONS if "{owner}" in key):
        call = world.call(key)
        assert statuses(world, replace(call, path=call.path | {"owner": random_address()})) == {403}
    for route in ("memories", "namespaces", "browse", "summary", "memories/a"):
        assert world.user.get(world.user.path(route, limit=0)).status_code == 400


def test_an_unknown_id_is_the_described_404(world):
    for key in (key for key in FIRST_PREFIX if "{id}" in key):
        call = world.call(key)
        assert statuses(world, replace(call, path=call.path | {"id": uuid.uuid4()})) == {404}, key
        # A relayer's ids can be any text.
        malformed = {404} if "{owner}" in key else {400, 422}
        assert statuses(world, replace(call, path=call.path | {"id": "x"})) <= malformed, key


def test_wrong_input_is_the_described_422(world):
    for key in describing(422):
        wrong = {"query": {"team_id": "x" * 999}} if key.startswith("GET") else {"body": b"[1]"}
        assert statuses(world, replace(world.call(key), **wrong)) == {422}, key


def test_a_huge_body_is_the_described_413(world):
    for key in describing(413):
        if not key.startswith("GET"):
            call = replace(world.call(key), body=bytes(MOST_BODY_BYTES + 1))
            assert world.send(call).status_code == 413, key


def test_a_spent_budget_is_the_described_429(world):
    # A key that has revoked itself makes no second request.
    calls = [world.call(key) for key in describing(429) if "revoke-self" not in key]
    world.set_budgets(1)
    for call in calls:
        world.send(call)
        assert statuses(world, call) == {429}, call.key


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("REDIS_URL", "redis://127.0.0.1:{}"),
        ("DATABASE_URL", "postgresql://127.0.0.1:{}/none"),
        ("SUI_GRAPHQL_URL", "http://127.0.0.1:{}"),
    ],
)
def test_an_outage_gets_described_replies(world, dead_port, setting, value):
    calls = [world.call(key) for key in FIRST_PREFIX]
    for call in calls:
        world.credentials(call.security, "GET", "/", b"", call.temporary)
    world.service.redis.flushall()
    world.service.configure(**{setting: value.format(dead_port)})
    assert 503 in {status for call in calls for status in statuses(world, call)}


@pytest.mark.parametrize(
    "drift",
    [
        lambda status, headers, body: (202, headers, body),
        lambda status, headers, body: (status, headers | {"x-new": "1"}, body),
        lambda status, headers, body: (status, {}, body),
        lambda status, headers, body: (status, headers, body | {"new": 1}),
        lambda status, headers, body: (status, headers, body | {"has_more": "no"}),
        lambda status, headers, body: (status, headers, body | {"deleted": [{"memory_id": "a"}]}),
        lambda status, headers, body: (
            status,
            headers,
            body | {"memories": [body["memories"][0] | {"created_at": "yesterday"}]},
        ),
    ],
    ids=["status", "new header", "lost header", "new field", "type", "lost field", "format"],
)
def test_the_checker_catches_drift(drift):
    key, time = "GET /v1/owners/{owner}/memories", "2026-01-01T00:00:00Z"
    memory = dict.fromkeys(("agent_id", "package_id", "end_epoch", "expires_at", "importance"))
    memory |= {"memory_id": "a", "namespace_id": "b", "blob_id": "", "size": 1, "status": "active"}
    body = {"memories": [memory | {"created_at": time, "updated_at": time}], "deleted": []}
    body |= {"must_resync": False, "next_cursor": None, "has_more": False, "snapshot_version": 2}

    def check(status, headers, body):
        contract.check_reply(key, httpx.Response(status, headers=headers, json=body))

    check(200, {"x-request-id": "r"}, body)
    with pytest.raises((AssertionError, ValidationError)):
        check(*drift(200, {"x-request-id": "r"}, body))
