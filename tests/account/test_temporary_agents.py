"""Temporary registration, its sandbox, and claiming it."""

import json

import pytest

from tests.support.oauth import ORIGIN, submit
from tests.support.service import Agent


@pytest.fixture(autouse=True)
def turned_on(service):
    service.configure(TEMPORARY_AGENTS_ENABLED="true", PUBLIC_URL=ORIGIN, MEMORY_OS_ENV="test")


def register(service, body=None, headers=None, path="/v1/agents/temporary-register", **options):
    body = {"client_name": "<Scout>", "metadata": {"registration_reason": "unattended"}} | (
        body or {}
    )
    return service.request("POST", path, headers, json.dumps(body).encode(), **options)


def temporary_agent(service):
    made = register(service).json()
    agent = Agent(service, made["temporary_token"], None, None)
    agent.bind_path = made["bind_url"].removeprefix(ORIGIN)
    return agent


def remember(agent, content="The gate code is 4711"):
    return agent.post("/v1/remember", {"content": content, "path": "notes"})


def recalled(agent):
    return [hit["content"] for hit in agent.get("/v1/recall", query="gate code").json()["results"]]


def claim(agent, key):
    return submit(agent.service, agent.service.get(agent.bind_path), agent.bind_path, api_key=key)


def test_registration_is_off_unless_it_is_turned_on(service):
    service.configure(TEMPORARY_AGENTS_ENABLED="")
    assert register(service).status_code == 403


def test_registration_has_a_daily_quota_for_each_address(service):
    assert register(service, {"metadata": {"registration_reason": "bored"}}).status_code == 422
    assert register(service, headers={"x-api-key": "wrong"}).status_code == 401
    replies = [register(service, path="/api/v1/agents/register") for _ in range(6)]
    assert [reply.status_code for reply in replies] == [201] * 5 + [429]
    assert replies[0].json().keys() == {
        "agent_id",
        "temporary_token",
        "claim_code",
        "bind_url",
        "status",
    }
    assert 86_000 < int(replies[-1].headers["retry-after"]) <= 86_400
    assert register(service, source_ip="192.0.2.1").status_code == 201


def test_a_sandbox_is_its_own_and_holds_100_memories(service):
    agent, other = temporary_agent(service), temporary_agent(service)
    remember(agent)
    assert (recalled(agent), recalled(other)) == (["The gate code is 4711"], [])
    assert remember(agent, "é" * 8193).status_code == 413
    limits = service.get("/.well-known/xmemo-agent.json").json()["temporary_token"]["limits"]
    assert limits == {"max_items": 100, "ttl_seconds": 1_209_600, "max_lifetime_seconds": 2_592_000}
    assert [remember(agent, f"note {n}").status_code for n in range(100)] == [201] * 99 + [403]


def test_a_sandbox_ends_after_14_idle_days_or_30_in_all_and_is_erased(service):
    idle, busy = temporary_agent(service), temporary_agent(service)
    remember(idle)
    for _ in range(2):
        service.pass_time(days=13)
        assert remember(busy).status_code == 201
    assert remember(idle).status_code == 401
    service.pass_time(days=5)
    assert remember(busy).status_code == 401

    assert service.operate("sweep")["SandboxesPurged"] == 2
    assert service.value("SELECT count(*) FROM memory_api.memories") == 0


def test_once_claimed_and_confirmed_its_memories_are_the_persons(service, wait):
    agent, person = (
        temporary_agent(service),
        service.new_key("memory:read", "memory:write", "admin"),
    )
    memory_id = remember(agent).json()["id"]
    assert "&lt;Scout&gt;" in service.get(agent.bind_path).text
    assert claim(agent, person.key).status_code == 200

    held = remember(agent)
    token = held.json()["detail"]["confirmation_token"]
    assert (held.status_code, held.json()["detail"]["errorType"]) == (
        428,
        "binding_confirmation_required",
    )
    assert agent.get("/v1/agents/status").json()["confirmation_token"] == token
    assert (recalled(person), service.get(agent.bind_path).status_code) == ([], 200)

    confirm = "/v1/agents/bind/confirm-current-user"
    assert agent.post(confirm, {"confirmation_token": "guess"}).status_code == 403
    assert agent.post(confirm, {"confirmation_token": token}).status_code == 200
    assert recalled(person) == ["The gate code is 4711"]
    [in_feed] = person.get(f"/v1/owners/{person.owner}/memories").json()["memories"]
    assert in_feed["memory_id"] == memory_id
    assert remember(agent).status_code == 401

    formal = Agent(service, agent.get("/v1/agents/status").json()["formal_token"], None, None)
    assert "formal_token" not in agent.get("/v1/agents/status").json()
    assert recalled(formal) == ["The gate code is 4711"]
    assert "memory:restore" not in formal.get("/v1/auth/token/validate").json()["scopes"]

    service.pass_time(days=31)
    service.operate("sweep")
    assert recalled(person) == ["The gate code is 4711"]
    service.operate("revoke_key", key_id=person.key_id)
    wait(30)
    assert remember(formal).status_code == 401


def test_a_denied_claim_keeps_the_sandbox(service):
    agent, person = temporary_agent(service), service.new_key("memory:read", "memory:write")
    remember(agent)
    deny = "/v1/agents/bind/deny-current-user"
    assert agent.post(deny, {}).status_code == 409
    claim(agent, person.key)
    token = agent.get("/v1/agents/status").json()["confirmation_token"]
    assert agent.post(deny, {}).json()["status"] == "unclaimed"
    assert (
        agent.post(
            "/v1/agents/bind/confirm-current-user", {"confirmation_token": token}
        ).status_code
        == 409
    )
    assert (len(recalled(agent)), recalled(person)) == (1, [])


def test_a_claim_needs_a_real_link_our_form_and_a_key_that_could_do_as_much(service):
    agent = temporary_agent(service)
    person = service.new_key("memory:read", "memory:write")
    assert service.get("/agents/bind?code=guess").status_code == 404
    for key in ("wrong", agent.key, service.new_key("memory:write").key):
        assert claim(agent, key).status_code == 403
    page = service.get(agent.bind_path)
    assert (
        submit(service, page, agent.bind_path, {"cookie": ""}, api_key=person.key).status_code
        == 403
    )
    assert agent.get("/v1/agents/status").json()["status"] == "unclaimed"


def test_a_claim_made_with_a_replaced_secret_gives_no_key(service):
    agent, person = temporary_agent(service), service.new_key("memory:read", "memory:write")
    claim(agent, person.key)
    token = agent.get("/v1/agents/status").json()["confirmation_token"]
    assert agent.post(
        "/v1/agents/bind/confirm-current-user", {"confirmation_token": token}
    ).is_success

    service.operate("replace_key", key_id=person.key_id)

    assert agent.get("/v1/agents/status").json().get("formal_token") is None
