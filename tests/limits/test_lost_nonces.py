"""A captured request does not pass again after Redis loses its data."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import redis

from memory_api import process
from memory_api.admin import check
from memory_api.db import redis_store
from memory_api.errors import RedisDown
from memory_api.limits import limiter
from memory_api_cli.local import servers
from tests.deploy.test_redis_cluster import shards  # noqa: F401
from tests.promises.outages import Mortal
from tests.support.command import eventually

WHOAMI = "/api/whoami"
LOST = "signed_before_redis_lost_its_data"


def signed_ago(user, seconds):
    return user.sign(WHOAMI, timestamp=int(time.time()) - seconds)


def captured(user):
    headers = signed_ago(user, 60)
    assert user.service.get(WHOAMI, headers).status_code == 200, user.service.logs[-1]
    return headers


def captured_a_second_ago(user):
    headers = signed_ago(user, 0)
    assert user.service.get(WHOAMI, headers).status_code == 200, user.service.logs[-1]
    time.sleep(1)
    return headers


@pytest.fixture
def spare(tmp_path):
    """A second server, which is running before the request is signed."""
    with servers.redis_server(tmp_path / "spare", "pw") as server:
        yield server


def refusal_by_another_process(service, headers):
    process.start_afresh()
    response = service.get(WHOAMI, headers)
    assert (response.status_code, response.content) == (401, b"")
    return service.refusal


def test_after_each_loss_only_what_was_signed_since_passes(service, user):
    headers = captured(user)
    for _ in range(2):
        service.redis.flushall()

        assert refusal_by_another_process(service, headers) == LOST
        assert service.get(WHOAMI, headers).headers["retry-after"] == "1"
        assert user.get().status_code == service.new_user().get().status_code == 200


def test_a_process_refuses_its_own_request_of_the_same_second_as_the_loss(service, user):
    headers = signed_ago(user, -2)
    assert service.get(WHOAMI, headers).status_code == 200
    service.redis.flushall()

    assert service.get(WHOAMI, headers).status_code == 401


def test_a_new_stack_refuses_nothing_however_many_come_first(service):
    requests = [signed_ago(service.new_user(), 290) for _ in range(8)]

    with ThreadPoolExecutor(8) as threads:
        replies = list(threads.map(partial(service.get, WHOAMI), requests))

    assert [reply.status_code for reply in replies] == [200] * 8


def test_a_warm_request_makes_one_call_to_redis(service, user, monkeypatch):
    captured(user)
    calls, command = [], redis_store.command
    monkeypatch.setattr(redis_store, "command", lambda *w: calls.append(w[0]) or command(*w))

    captured(user)

    assert calls == ["EVALSHA"]


def test_a_restart_from_an_old_snapshot_is_a_loss(service, user, tmp_path):
    server = Mortal(partial(servers.redis_server, tmp_path / "redis", "pw"))
    try:
        service.configure(REDIS_URL=server.url)
        captured(user)
        with redis.Redis.from_url(server.url) as cache:
            cache.save()
        headers = captured(user)
        with server.killed():
            pass

        assert refusal_by_another_process(service, headers) == LOST
        assert user.get().status_code == 200
    finally:
        server.stop()


def test_a_promoted_replica_is_not_trusted_for_its_age(service, user, redis_server, spare):
    captured(user)
    with redis.Redis.from_url(spare.url) as replica:
        service.redis.config_set("repl-diskless-sync-delay", 0)
        replica.config_set("masterauth", "pw")
        replica.replicaof(servers.HOST, redis_server.port)
        eventually(lambda: replica.info("replication")["master_link_status"] == "up")
        replica.replicaof("NO", "ONE")
        assert replica.exists("nonces:mark")
    headers = captured_a_second_ago(user)
    service.configure(REDIS_URL=spare.url)

    assert refusal_by_another_process(service, headers) == LOST
    assert user.get().status_code == 200


def test_a_cache_that_forbids_info_still_shows_a_flush(service, user, spare):
    service.configure(REDIS_URL=spare.url)
    with redis.Redis.from_url(spare.url) as cache:
        cache.execute_command("ACL", "SETUSER", "default", "-info")
        headers = captured(user)
        cache.flushall()

    assert refusal_by_another_process(service, headers) == LOST
    with pytest.raises(RedisDown):
        check._cache()


def test_functions_may_move_to_a_new_cache_one_by_one(
    service, user, redis_server, spare, monkeypatch
):
    def become(function, cache):
        monkeypatch.setenv("AWS_LAMBDA_FUNCTION_NAME", function)
        service.configure(REDIS_URL=cache.url)

    for function in ("first", "second"):
        become(function, redis_server)
        headers = captured_a_second_ago(user)
        become(function, spare)

        assert refusal_by_another_process(service, headers) == LOST
        assert user.get().status_code == 200


def test_a_function_that_was_idle_long_after_a_loss_refuses_nothing(service, user, monkeypatch):
    headers = captured(user)
    service.redis.flushall()
    assert refusal_by_another_process(service, headers) == LOST
    service.redis.hincrby("nonces:mark", "since", -2 * 3600)
    monkeypatch.setenv("AWS_LAMBDA_FUNCTION_NAME", "idle")

    captured(user)


def test_a_cache_that_is_marked_as_it_starts_refuses_no_later_request(service, user):
    captured(user)
    service.redis.flushall()
    limiter.mark_the_cache()
    on_its_way = signed_ago(user, 0)
    time.sleep(1)

    assert service.get(WHOAMI, on_its_way).status_code == 200


def test_an_upgrade_that_replaces_the_cache_is_a_loss(service, user):
    service.db.execute("INSERT INTO memory_api.migrations VALUES ('routines', 'of 0.1.0')")
    # As a release before the marks left it: a request has passed, and nothing tells of that.
    headers = captured(user)
    service.db.execute("DROP TABLE memory_api.nonce_memories")
    service.db.execute("DELETE FROM memory_api.migrations WHERE name = '0036_nonce_memories'")
    service.operate("migrate")
    service.redis.flushall()

    assert refusal_by_another_process(service, headers) == LOST
    assert user.get().status_code == 200


@pytest.mark.slow
def test_a_move_to_a_sharded_cache_is_a_loss_that_later_signers_do_not_feel(service, shards):  # noqa: F811
    requests = [captured(service.new_user()) for _ in range(2)]
    service.configure(REDIS_URL=shards[0][0].url, REDIS_CLUSTER_MODE="true")

    assert [refusal_by_another_process(service, headers) for headers in requests] == [LOST] * 2
    service.db.execute("UPDATE memory_api.nonce_memories SET whole_since = whole_since - 2 * 3600")
    captured(service.new_user())


@pytest.mark.slow
def test_one_lost_shard_concerns_only_its_own_signers(service, shards):  # noqa: F811
    service.configure(REDIS_URL=shards[0][0].url, REDIS_CLUSTER_MODE="true")
    requests = []
    while not all(client.keys("nonce:*") for _, client in shards):
        requests.append(captured(service.new_user()))
    lost = str(shards[0][1].keys("nonce:*"))
    shards[0][1].flushall()

    for headers in requests:
        expected = LOST if headers["x-public-key"] in lost else "nonce_replayed"
        assert refusal_by_another_process(service, headers) == expected
