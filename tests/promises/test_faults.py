"""The table of failures in docs/guarantees.md, against real servers behind a proxy."""

from contextlib import ExitStack
from functools import partial

import psycopg
import pytest
import redis
from nacl.signing import SigningKey

from memory_api.auth import account_cache
from memory_api.db import connection, redis_store
from memory_api_cli.local import servers
from tests.promises import outages
from tests.promises.verdict import caught, require
from tests.support.clocks import counting_waits
from tests.support.command import eventually
from tests.support.proxy import Proxy
from tests.support.service import User

pytestmark = pytest.mark.slow

PROMPT_SECONDS = 3
PROMISE = "Prompt and closed"

# For each caller: the status, and Retry-After.
FINE = (200, None)
POSTGRES_DOWN = dict.fromkeys(("signature", "owner token", "API key"), (500, "5")) | {
    "agent's write": (503, "5"),
    "signed /agents": FINE,
    "health": (503, None),
}
REDIS_DOWN = dict.fromkeys(("owner token", "API key", "agent's write"), (503, "30")) | {
    "signature": (401, "30"),
    "signed /agents": (401, "30"),
    "health": (503, None),
}
CHAIN_DOWN = {
    "signature": (503, "5"),
    "owner token": (503, "5"),
    "signed /agents": (500, "5"),
    "API key": FINE,
    "API key on /agents": (500, "5"),
    "agent's write": FINE,
    "health": FINE,
}


@pytest.fixture(scope="module")
def postgres(tmp_path_factory):
    with outages.mortal_postgres(tmp_path_factory.mktemp("pg"), "max_connections=20") as server:
        yield server


@pytest.fixture(scope="module")
def redis_server(tmp_path_factory):
    server = outages.Mortal(partial(servers.redis_server, tmp_path_factory.mktemp("redis"), "pw"))
    yield server
    server.stop()


@pytest.fixture
def database_url(postgres):
    return postgres.url


@pytest.fixture
def rig(service, user, postgres, redis_server, wait):
    # The database is shared, so the emptied cache would count as a loss.
    service.db.execute("TRUNCATE memory_api.nonce_memories")
    with (
        Proxy(postgres.url) as to_postgres,
        Proxy(redis_server.url) as to_redis,
        Proxy(service.chain.url) as to_chain,
    ):
        service.configure(
            DATABASE_URL=to_postgres.url, REDIS_URL=to_redis.url, SUI_GRAPHQL_URL=to_chain.url
        )
        proxies = {"postgres": to_postgres, "redis": to_redis, "chain": to_chain}
        rig = Rig(service, user, postgres, redis_server, proxies, wait)
        yield rig
        print(f"longest wait: {rig.longest_wait:.2f} s")


class Rig:
    def __init__(self, service, user, postgres, redis_server, proxies, wait):
        self.service, self.user, self.proxies = service, user, proxies
        self.postgres, self.redis, self.chain = postgres, redis_server, service.chain
        self._wait, self.longest_wait = wait, 0
        user.store_many(60)
        agent = service.new_key("memory:read", owner=user.owner)
        stranger = User(service, user.owner, user.account_id, SigningKey.generate())
        writer = service.new_key("memory:write")
        note = {"content": "a note", "path": "notes", "idempotency_key": "once"}
        assert writer.post("/v1/remember", note).status_code == 201
        self.callers = {
            "signature": user.get,
            "owner token": lambda: service.get(user.path(), user.bearer()),
            "API key": lambda: agent.get(user.path()),
            "signed /agents": lambda: user.get(user.path("agents")),
            "agent's write": lambda: writer.post("/v1/remember", note),
            "API key on /agents": lambda: agent.get(user.path("agents")),
            "health": lambda: service.get("/health"),
        }
        self._intruders = [
            stranger.get,
            lambda: service.get(user.path(), {"x-api-key": f"{agent.key_id}:{'A' * 43}"}),
        ]
        self._right = {name: _content(call()) for name, call in self.callers.items()}

    def outlast_caches(self):
        self._wait(31)

    def expect(self, caller, expected=FINE):
        with counting_waits() as waits:
            response = self.callers[caller]()
        self.longest_wait = max(self.longest_wait, waits.seconds)
        require(waits.seconds < PROMPT_SECONDS, PROMISE, f"{caller} waited {waits.seconds} s")
        if (response.status_code, response.headers.get("retry-after")) == (401, "1"):
            # It was signed in the second before Redis's loss was noticed, so it is signed again.
            response = self.callers[caller]()
        got = (response.status_code, response.headers.get("retry-after"))
        require(got == expected, PROMISE, f"{caller} got {got}: {self.service.logs[-1]}")
        if got == FINE:
            require(_content(response) == self._right[caller], PROMISE, f"{caller}: wrong page")
        else:
            require("memory_id" not in response.text, PROMISE, f"{caller}: part of a page")

    def expect_no_intruder(self):
        for intruder in self._intruders:
            require(intruder().status_code in (401, 500, 503), PROMISE, "an intruder got in")

    def endure(self, fault, table):
        with fault(self):
            for caller, expected in table.items():
                self.expect(caller, expected)
            self.expect_no_intruder()
        for caller in self.callers:
            self.expect(caller)


def _content(response):
    return response.json() | {"next_cursor": None}


POSTGRES_FAULTS = {
    "killed": lambda rig: rig.postgres.killed(),
    "stalled": lambda rig: rig.postgres.stalled(),
    "unreachable": lambda rig: outages.unreachable(rig.proxies["postgres"]),
    "out of connections": lambda rig: outages.postgres_out_of_connections(
        rig.postgres, rig.proxies["postgres"]
    ),
    "out of shared memory": lambda rig: outages.postgres_out_of_shared_memory(
        rig.postgres, rig.proxies["postgres"]
    ),
}
REDIS_FAULTS = {
    "killed": lambda rig: rig.redis.killed(),
    "stalled": lambda rig: rig.redis.stalled(),
    "unreachable": lambda rig: outages.unreachable(rig.proxies["redis"]),
    "out of memory": lambda rig: outages.redis_setting(rig.redis, "maxmemory", 1),
    "out of connections": lambda rig: outages.redis_setting(rig.redis, "maxclients", 1),
    "refusing writes": lambda rig: outages.redis_setting(rig.redis, "min-replicas-to-write", 1),
}
CHAIN_FAULTS = {
    "slow": lambda rig: outages.chain_behaving(rig.chain, delay=4),
    "unreachable": lambda rig: outages.unreachable(rig.proxies["chain"]),
} | {
    tamper.__name__.replace("_", " "): lambda rig, tamper=tamper: outages.chain_behaving(
        rig.chain, tamper
    )
    for tamper in (
        outages.throttling,
        outages.stale,
        outages.garbage,
        outages.error_that_looks_like_not_found,
        outages.another_account,
    )
}


@pytest.mark.parametrize("fault", POSTGRES_FAULTS)
def test_postgres_down_is_a_prompt_refusal(rig, fault):
    rig.endure(POSTGRES_FAULTS[fault], POSTGRES_DOWN)


@pytest.mark.parametrize("fault", REDIS_FAULTS)
def test_redis_down_serves_nothing_metered(rig, fault):
    rig.endure(REDIS_FAULTS[fault], REDIS_DOWN)


@pytest.mark.parametrize("fault", CHAIN_FAULTS)
def test_chain_down_is_never_a_401(rig, fault):
    def once_caches_are_old(rig):
        rig.outlast_caches()
        return CHAIN_FAULTS[fault](rig)

    rig.endure(once_caches_are_old, CHAIN_DOWN)


def _restarted(server):
    with server.killed():
        pass


BETWEEN_REQUESTS = {
    "PostgreSQL restarted": lambda rig: _restarted(rig.postgres),
    "Redis restarted": lambda rig: _restarted(rig.redis),
}
for _store in ("postgres", "redis", "chain"):
    BETWEEN_REQUESTS |= {
        f"{_store} connection reset": lambda rig, s=_store: rig.proxies[s].reset_connections(),
        f"{_store} connection forgotten": lambda rig, s=_store: rig.proxies[s].forget_connections(),
        f"{_store} reply cut short": lambda rig, s=_store: rig.proxies[s].drop_reply(keep_bytes=3),
        f"{_store} reply lost": lambda rig, s=_store: rig.proxies[s].drop_reply(then="silence"),
    }


@pytest.mark.parametrize("fault", BETWEEN_REQUESTS)
def test_a_fault_while_the_function_was_frozen_fails_no_request(rig, fault):
    for caller in ("signature", "owner token", "API key", "health"):
        BETWEEN_REQUESTS[fault](rig)
        rig.outlast_caches()
        rig.expect(caller)
        # A caller who did not need that store has left the fault armed. This one needs all three.
        rig.outlast_caches()
        rig.expect("signature")


def test_every_connection_forgotten_at_once_fails_no_request(rig):
    for proxy in rig.proxies.values():
        proxy.forget_connections()
    rig.outlast_caches()
    rig.expect("signature")


def test_a_write_that_meets_the_stall_first_is_refused_as_promptly(rig):
    rig.expect("agent's write")
    with rig.postgres.stalled():
        rig.expect("agent's write", (503, "5"))


def test_a_write_whose_reply_is_lost_is_stored_once_however_it_is_retried(rig):
    agent = rig.service.new_key("memory:write", "memory:read")
    note = {"content": "a note", "path": "notes", "idempotency_key": "once"}
    rig.proxies["postgres"].drop_reply(to=b'"notes"')

    statuses = [agent.post("/v1/remember", note).status_code for _ in range(2)]

    assert statuses == [503, 200]
    assert len(agent.get(f"/v1/owners/{agent.owner}/memories").json()["memories"]) == 1


def test_half_a_page_from_postgres_is_never_served(rig):
    rig.proxies["postgres"].drop_reply(to=rig.user.owner.encode(), keep_bytes=5000)

    rig.expect("signature")
    assert rig.proxies["postgres"].reply_dropped


@pytest.mark.parametrize("then", ["reset", "silence"])
def test_a_charge_whose_reply_is_lost_is_no_replay_and_counts_once(rig, then):
    before = int(rig.user.get().headers["x-ratelimit-remaining"])
    rig.proxies["redis"].drop_reply(to=b"rate:read", then=then)

    response = rig.user.get()

    assert rig.proxies["redis"].reply_dropped
    assert response.status_code == 200
    assert int(response.headers["x-ratelimit-remaining"]) == before - 1


def test_after_a_redis_fail_over_the_old_primary_is_left(rig, tmp_path):
    with (
        servers.redis_server(tmp_path, "pw") as successor,
        redis.Redis.from_url(rig.redis.url) as demoted,
        ExitStack() as afterwards,
    ):
        demoted.replicaof(servers.HOST, successor.port)
        afterwards.callback(demoted.replicaof, "NO", "ONE")
        rig.proxies["redis"].server_port = successor.port

        rig.expect("signature")


def test_requests_that_give_up_on_a_lock_leave_no_backend_waiting(rig):
    waiting = "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
    with (
        outages.postgres_tables_locked(rig.postgres),
        psycopg.connect(rig.postgres.url, autocommit=True) as observer,
    ):
        for caller in ("signature", "owner token", "API key"):
            rig.expect(caller, (500, "5"))
        rig.expect("health")
        # Or each such request would use up a connection.
        eventually(lambda: observer.execute(waiting).fetchone() == (0,))
    rig.expect("signature")


def test_a_slow_chain_has_one_deadline_however_many_accounts_are_tried(rig):
    service, user = rig.service, rig.user
    service.configure(MEMWAL_ACCOUNT_ID=service.new_user().account_id)
    rig.callers["unnamed account"] = lambda: user.get(account_id="")
    rig.expect("signature")
    service.ledger.revoke_key(user.account_id, user.public_key)
    rig.outlast_caches()

    with outages.chain_behaving(rig.chain, delay=1.7):
        rig.expect("unnamed account", (503, "5"))


# Each dependency's timeout is made too long, which also shows that its waits are counted.
TOO_PATIENT = {
    "Redis": (redis_store, "TIMEOUT_SECONDS", 1.6, REDIS_FAULTS["stalled"], REDIS_DOWN),
    "PostgreSQL": (
        connection,
        "KEPT_CONNECTION_SECONDS",
        1.2,
        POSTGRES_FAULTS["stalled"],
        POSTGRES_DOWN,
    ),
    "the chain": (account_cache, "CHAIN_SECONDS", 3.9, CHAIN_FAULTS["unreachable"], CHAIN_DOWN),
}


@pytest.mark.parametrize("dependency", TOO_PATIENT)
def test_the_checker_catches_a_slow_refusal(rig, monkeypatch, dependency):
    module, name, seconds, fault, table = TOO_PATIENT[dependency]
    monkeypatch.setattr(module, name, seconds)
    rig.service.configure()
    rig.expect("signature")
    rig.outlast_caches()

    with caught(PROMISE), fault(rig):
        rig.expect("owner token", table["owner token"])
    assert rig.longest_wait >= PROMPT_SECONDS
