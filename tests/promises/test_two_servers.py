"""The promises over HTTP, with two servers on one database and cache, of which one is killed."""

import itertools
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from memory_api.auth import api_keys
from tests.conftest import BUDGETS
from tests.promises import outages
from tests.promises.history import History
from tests.promises.sabotage import break_sql
from tests.promises.soak import Soak
from tests.promises.verdict import caught
from tests.support.command import eventually
from tests.support.served import Served

pytestmark = pytest.mark.slow


@pytest.fixture
def postgres(tmp_path):
    with outages.mortal_postgres(tmp_path / "pg") as server:
        yield server


@pytest.fixture
def database_url(postgres):
    return postgres.url


class Balancer:
    """Takes the service's requests, and gives them in turn to the servers that are alive."""

    def __init__(self, servers, kills_at):
        self.servers, self._kills_at = servers, kills_at
        self._numbers = itertools.count()

    def request(self, method, target, headers=None, body=b""):
        number = next(self._numbers)
        alive = [server for server in self.servers if server.process.poll() is None]
        if number == self._kills_at:
            alive.pop(0).kill()
        try:
            client = alive[number % len(alive)].client
            return client.request(method, target, headers=headers, content=body)
        except httpx.TransportError:
            return httpx.Response(502)

    def has_lost_one(self):
        return [server.process.poll() is None for server in self.servers] == [False, True]


@pytest.fixture
def two_servers(service, tmp_path):
    @contextmanager
    def started(kills_at=None, **settings):
        raised = {f"MEMORY_OS_RATE_LIMIT_{name}": "1000000" for name in BUDGETS}
        raised["SWEEP_CHAIN_REQUESTS_PER_SECOND"] = "10000"
        with ExitStack() as running:
            servers = []
            for name in ("first", "second"):
                servers.append(running.enter_context(Served(tmp_path / name, **raised | settings)))
                eventually(lambda: servers[0].lines("maintenance") and servers[0].lines("indexing"))
            balancer = Balancer(servers, kills_at)
            service.request = balancer.request
            yield balancer

    return started


def test_a_history_keeps_the_feeds_promises(service, two_servers):
    with two_servers(kills_at=600) as balancer:
        counts = History(service, 0).run(1200)
        assert (balancer.has_lost_one(), counts["walks checked for Fresh"] > 0) == (True, True)


def test_a_broken_feed_is_caught_through_the_servers_too(service, two_servers):
    break_sql(service, "owner_feed", "WHEN NOT caught_up AND", "WHEN false AND")
    with two_servers(), caught("Fresh"):
        History(service, 0).run(1200)


def test_the_soak_loses_nothing_when_a_server_dies_under_requests(service, postgres, two_servers):
    with two_servers(kills_at=500) as balancer:

        class ThroughServers(Soak):
            def _end_other_backends(self):
                assert balancer.has_lost_one()
                balancer.servers[1].kill()
                super()._end_other_backends()

        counts = ThroughServers(service, postgres, 0, 250, rounds_between_restores=100).run(1500)
    assert counts["crashes"]


def test_replays_budgets_and_revocations_hold_across_servers(service, user, two_servers):
    def statuses(headers):
        with ThreadPoolExecutor(20) as threads:
            return Counter(threads.map(lambda h: service.get(user.path(), h).status_code, headers))

    with two_servers(READ_API_RATE_LIMIT_PER_MINUTE="100") as balancer:
        once = user.sign(user.path())
        assert statuses([once] * 50) == {200: 1, 401: 49}
        assert statuses([user.sign(user.path()) for _ in range(200)]) == {200: 99, 429: 101}

        agent, stranger = (service.new_key("memory:read", "memory:write") for _ in range(2))
        made = agent.post("/v1/remember", {"content": "tea"}).json()["id"]
        for caller, status in ((agent, 200), (stranger, 404)):
            assert {caller.get(f"/v1/memories/{made}").status_code for _ in "ab"} == {status}
        service.operate("revoke_key", key_id=agent.key_id)
        time.sleep(api_keys.CACHE_SECONDS + 1)
        assert {agent.get("/v1/memories").status_code for _ in "ab"} == {401}

        balancer.servers[0].kill()
        assert statuses([once, user.sign(user.path())]) == {401: 1, 429: 1}


@pytest.mark.parametrize("ending", ["killed", "stopped"])
def test_one_server_runs_the_scheduled_work_until_it_ends(service, two_servers, ending):
    with two_servers() as balancer:
        first, second = balancer.servers
        time.sleep(4)
        assert second.lines("maintenance") == second.lines("indexing") == []
        assert "memory_api_feed_broken" not in second.metrics()
        first.kill() if ending == "killed" else first.process.terminate()
        patience = 60 if ending == "killed" else 15
        eventually(lambda: second.lines("maintenance") and second.lines("indexing"), patience)
