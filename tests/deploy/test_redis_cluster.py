"""The limiter on three shards, where a script's keys must share a slot."""

import json
from contextlib import ExitStack

import pytest
import redis
import tenacity

from memory_api_cli.local import servers
from tests.support.service import SERVICE_CREDENTIAL

SLOTS = [(0, 5460), (5461, 10922), (10923, 16383)]


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    with ExitStack() as running:
        found = []
        for slots in SLOTS:
            bus = servers.free_port()
            options = ["cluster-enabled yes", f"cluster-port {bus}"]
            folder = tmp_path_factory.mktemp("shard")
            server = running.enter_context(servers.redis_server(folder, "pw", options=options))
            client = running.enter_context(redis.Redis.from_url(server.url))
            client.execute_command("CLUSTER", "ADDSLOTSRANGE", *slots)
            for _, other in found:
                other.execute_command("CLUSTER", "MEET", servers.HOST, server.port, bus)
            found.append((server, client))
        for attempt in tenacity.Retrying(
            stop=tenacity.stop_after_delay(60), wait=tenacity.wait_fixed(0.1), reraise=True
        ):
            with attempt:
                for _, client in found:
                    assert "cluster_state:ok" in str(client.execute_command("CLUSTER", "INFO"))
        yield found


@pytest.fixture
def cluster(stack, shards):
    for _, client in shards:
        client.flushall()
    # The first password is the server's, and so is found only as the previous one.
    stack.put("cache", {"password": "pw"})
    stack.put("cache", {"password": "not yet the server's"})
    url = f"redis://{servers.HOST}:{shards[0][0].port}"

    def become(role, **changes):
        stack.become(role, REDIS_URL=url, REDIS_CLUSTER_MODE="true", **changes)

    return become


def test_budgets_and_nonces_hold_on_every_shard(cluster, service, shards):
    cluster("reader", READ_API_RATE_LIMIT_PER_MINUTE=2)
    while not all(client.keys("nonce:*") for _, client in shards):
        user = service.new_user()
        headers = user.sign(user.path())
        assert service.get(user.path(), headers).status_code == 200, service.logs[-1]
        assert service.get(user.path(), headers).status_code == 401
        assert [user.get().status_code for _ in range(2)] == [200, 429]


def test_requests_that_charge_several_budgets_stay_in_one_slot(cluster, stack, service, user):
    agent = service.new_key("memory:write")
    cluster("writer", MEMORY_OS_RATE_LIMIT_MEMORY_WRITE=1)
    assert agent.post("/v1/remember", {"content": "one", "path": "a"}).is_success
    assert agent.post("/v1/remember", {"content": "two", "path": "a"}).status_code == 429

    cluster("reader")
    headers = {"x-service-credential": SERVICE_CREDENTIAL, "content-type": "application/json"}
    body = json.dumps({"owner": user.owner}).encode()
    assert service.request("POST", "/v1/owner-tokens", headers, body).status_code == 200
    assert service.get("/health").status_code == 200
    findings = {found["name"]: found for found in service.operate("check")["findings"]}
    assert findings["cache"]["outcome"] == "ok"
