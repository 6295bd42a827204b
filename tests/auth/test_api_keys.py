"""Issuing keys, their errors and their budgets."""

import json
import time

import pytest

from memory_api.auth import api_keys
from memory_api.auth.audit import by_the_operator
from memory_api_cli.local.servers import free_port
from tests.support.command import run
from tests.support.service import Agent

VALIDATE = "/v1/auth/token/validate"


def command(service, *words):
    return run(*words, "--database-url", service.database_url)


def test_a_key_is_printed_alone_and_kept_only_as_a_hash(service):
    made = command(
        service,
        "keys",
        "create",
        "--owner",
        " AB ",
        "--scope",
        "Memory:Read ",
        "--scope",
        "write:memories",
    )
    key = made.stdout.removesuffix("\n")
    for headers in ({"x-api-key": key}, {"authorization": f"bearer {key}"}):
        valid = service.get(VALIDATE, headers).json()
        assert (valid["status"], valid["owner_id"]) == ("valid", "0x" + "ab".zfill(64))
        assert {"memory:read", "memory:write"} <= set(valid["scopes"])

    listed = command(service, "keys", "list").stdout
    everywhere = listed + made.stderr + json.dumps(service.logs)
    everywhere += service.value("SELECT k::text FROM memory_api.api_keys k")
    key_id, secret = key.split(":")
    assert (key_id in listed, secret in everywhere) == (True, False)


def test_mistakes_in_creating_a_key_are_named(service):
    team = command(service, "teams", "create", "Research").stdout.strip()
    for options, named in [
        (["--scope", "memory:reed"], "no scope 'memory:reed'"),
        (["--owner", "bob"], "not an address"),
        (["--expires", "01/02/2030"], "2027-12-31"),
        (["--expires", "6M"], "30min"),
        (["--expires", "2020-01-01"], "in the past"),
        (["--team", "research"], "needs --owner"),
        (["--team", "other", "--owner", "0x1"], "no such team"),
        (["--owner", team], "a team's"),
    ]:
        result = command(service, "keys", "create", "--scope", "memory:read", *options)
        assert (result.exit_code > 0, result.stdout, named in result.stderr) == (True, "", True), (
            options
        )


def test_revocation_takes_at_most_30_seconds(service, wait):
    agent = service.new_key("memory:read")
    assert agent.get(VALIDATE).status_code == 200
    assert command(service, "keys", "revoke", agent.key_id).exit_code == 0
    wait(30)
    assert agent.get(VALIDATE).status_code == 401
    assert agent.get(f"/v1/owners/{agent.owner}/memories").status_code == 401
    assert json.loads(command(service, "keys", "list", "--json").stdout)[0]["status"] == "revoked"


def test_a_key_stops_at_its_expiry_even_if_it_is_cached(service, wait):
    key = command(
        service, "keys", "create", "--scope", "memory:read", "--expires", "1h"
    ).stdout.strip()
    agent = Agent(service, key, None, None)
    wait(3595)
    assert agent.get(VALIDATE).status_code == 200
    wait(6)
    service.pass_time(hours=1, seconds=1)
    assert agent.get(VALIDATE).status_code == 401


def test_keys_need_no_chain(service):
    service.configure(SUI_NETWORK="", SUI_GRAPHQL_URL="")
    agent = service.new_key("memory:read")
    for route in ("memories", "namespaces", "agents"):
        assert agent.get(f"/v1/owners/{agent.owner}/{route}").json()[route] == []


def test_a_key_of_an_owner_with_an_account_lists_its_agents(service, user):
    agent = service.new_key("memory:read", owner=user.owner)
    assert [a["label"] for a in agent.get(user.path("agents")).json()["agents"]] == ["cli"]


def test_errors_are_a_detail_or_on_request_a_problem(service):
    for headers in ({}, {"x-api-key": "mos_0000000000000000:" + "a" * 43}, {"x-api-key": "é\0"}):
        response = service.get(VALIDATE, headers)
        assert (response.status_code, response.json()) == (401, {"detail": "invalid_token"})

    accept = {"accept": "application/problem+json"}
    response = service.get(VALIDATE, accept)
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json() == {
        "type": "urn:xmemo:problem:invalid_token",
        "title": "Invalid access token",
        "status": 401,
        "code": "invalid_token",
        "detail": "The presented access token is missing, expired, revoked, or otherwise invalid.",
    }
    agent = service.new_key("memory:read")
    assert (
        agent.request("GET", "/v1/knowledge-bases", headers=accept).json()["code"]
        == "knowledge_scope_required"
    )
    write = agent.request("POST", "/v1/remember", {"content": "c", "path": "p"}, accept)
    assert (write.status_code, write.json()["code"]) == (403, "insufficient_scope")


def test_each_kind_of_request_reports_its_own_budget(service):
    agent = service.new_key("memory:read", "memory:write")
    replies = [
        agent.post("/v1/remember", {"content": "c", "path": "p"}),
        agent.get("/v1/recall", query="c"),
        agent.get("/v1/memories/not-an-id"),
    ]
    assert [
        [r.headers[f"x-ratelimit-{n}"] for n in ("policy", "limit", "remaining")] for r in replies
    ] == [
        ["memory_write", "180", "179"],
        ["memory_search", "300", "299"],
        ["default", "600", "597"],
    ]


def test_a_full_window_gives_the_specified_429_and_then_opens_all_at_once(service):
    service.configure(MEMORY_OS_RATE_LIMIT_MEMORY_SEARCH=2)
    agent = service.new_key("memory:read")

    def age(seconds):
        key = f"rate:data:{{{agent.key_id}}}:memory_search"
        for entry in service.redis.zrange(key, 0, -1):
            service.redis.zincrby(key, -seconds * 1000, entry)

    agent.get("/v1/recall", query="q")
    age(40)
    agent.get("/api/v1/memories/search", query="q")
    refused = agent.get("/v1/recall", query="q")
    wait = int(refused.headers["retry-after"])
    assert refused.json() == {
        "detail": "Rate limit exceeded",
        "category": "data_plane",
        "policy": "memory_search",
        "limit": 2,
        "window_seconds": 60,
        "retry_after_seconds": wait,
    }
    assert (refused.status_code, refused.headers["x-ratelimit-remaining"], 0 < wait <= 20) == (
        429,
        "0",
        True,
    )
    assert int(refused.headers["x-ratelimit-reset"]) == pytest.approx(time.time() + wait, abs=3)
    assert agent.get(VALIDATE).headers["x-ratelimit-remaining"] == "597"
    age(20)
    assert [agent.get("/v1/recall", query="q").status_code for _ in range(3)] == [200, 200, 429]


@pytest.mark.parametrize(
    ("environment", "enabled", "metered"),
    [
        ("", "", True),
        ("Development", "", False),
        ("local", "", False),
        ("test", "true", True),
        ("", "0", False),
    ],
)
def test_budgets_are_off_only_in_development_or_when_told(service, environment, enabled, metered):
    service.configure(MEMORY_OS_ENV=environment, MEMORY_OS_RATE_LIMIT_ENABLED=enabled)
    agent = service.new_key("memory:read")
    assert ("x-ratelimit-limit" in agent.get(VALIDATE).headers) == metered
    service.configure(REDIS_URL=f"redis://127.0.0.1:{free_port()}")
    response = agent.get(VALIDATE)
    assert (response.status_code, response.headers.get("retry-after")) == (
        (503, "30") if metered else (200, None)
    )


def test_a_key_that_is_issued_while_its_ancestor_is_being_revoked_does_not_outlive_it(service):
    root, issuing = service.new_key("memory:read"), service.writer()
    child, grandchild = api_keys.new_key(), api_keys.new_key()
    for key, parent in ((child, root.key_id), (grandchild, api_keys.id_of(child))):
        api_keys.store(
            issuing, by_the_operator(), key, root.owner, ["memory:read"], label="", parent=parent
        )
    assert service.operate("revoke_key", key_id=root.key_id)["revoked"] == [root.key_id]
    issuing.commit()

    for key in (child, grandchild):
        assert service.get("/v1/auth/token/validate", {"x-api-key": key}).status_code == 401
    assert {key["status"] for key in service.operate("list_keys")["keys"]} == {"revoked"}
