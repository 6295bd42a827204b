"""Made-up credentials in bulk use up no chain budget, memory or budget of anyone else's."""

import gc
import secrets
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from nacl.signing import SigningKey

from memory_api.auth import lookups, screening
from memory_api.auth.api_keys import new_key
from memory_api.auth.screening import PAUSE_SECONDS
from memory_api.chain import accounts
from memory_api.db.connection import Database
from memory_api.process import Recent
from memory_api.web import endpoint
from memory_api_common.addresses import random_address
from tests.promises.sabotage import break_lua
from tests.promises.verdict import caught, require
from tests.support.command import eventually
from tests.support.service import User

PROMISE = "Flood"
LOOKUPS_PER_MINUTE = 20
VALIDATE = "/v1/auth/token/validate"


@pytest.fixture(autouse=True)
def quick_refusals(service, monkeypatch):
    monkeypatch.setattr(endpoint, "REFUSAL_SECONDS", 0)
    monkeypatch.setattr(screening, "PAUSE_SECONDS", 0.002)
    service.configure(
        CHAIN_UNKNOWN_LOOKUPS_PER_MINUTE=LOOKUPS_PER_MINUTE, READ_API_RATE_LIMIT_PER_MINUTE=200
    )


def cached_entries():
    return sum(len(each._entries) for each in gc.get_objects() if type(each) is Recent)


def lasting_keys(service):
    """A made-up API key or account id is remembered for some seconds."""
    return sum(not 0 <= service.redis.ttl(key) <= 30 for key in service.redis.scan_iter())


def made_up_credentials(service, victim, agent):
    target = victim.path()
    for account_id in (random_address(), victim.account_id, ""):
        yield User(service, victim.owner, account_id, SigningKey.generate()).sign(target)
    yield victim.sign(target) | {"x-signature": secrets.token_hex(64)}
    yield victim.bearer(secret=secrets.token_hex())
    yield {"x-api-key": new_key()}
    yield {"x-api-key": f"{agent.key_id}:{secrets.token_urlsafe(32)}"}


def check_flood(service, victim, wait, rounds):
    agent = service.new_key("memory:read", owner=victim.owner)
    callers = [
        victim.get,
        lambda: service.get(victim.path(), victim.bearer()),
        lambda: agent.get(victim.path()),
    ]
    assert [call().status_code for call in callers] == [200] * 3
    gc.collect()
    started, reads = time.monotonic(), len(service.chain.requests)
    keys, entries = lasting_keys(service), cached_entries()

    for number in range(rounds):
        for headers in made_up_credentials(service, victim, agent):
            response = service.get(victim.path(), headers, source_ip=f"2001:db8:{number:x}::1")
            require(response.status_code in (401, 503), PROMISE, f"got {response.status_code}")

    most = LOOKUPS_PER_MINUTE * (1 + (time.monotonic() - started) // 60)
    reads = len(service.chain.requests) - reads
    require(reads <= most, PROMISE, f"{reads} chain reads")
    # Each look-up leaves its network's count, and all share a budget and a queue.
    require(lasting_keys(service) - keys <= most + 2, PROMISE, "Redis grew")
    require(cached_entries() - entries <= most, PROMISE, "the process's caches grew")
    # The victim's account must now be read again, by a new process, with no look-ups left.
    wait(31)
    service.configure()
    for response in (call() for call in callers):
        require(response.status_code == 200, PROMISE, f"the victim got {response.status_code}")
        require(int(response.headers["x-ratelimit-remaining"]) >= 198, PROMISE, "the victim paid")


@pytest.fixture
def no_waiting(monkeypatch):
    """For floods that one thread sends, which would else wait for each turn."""
    monkeypatch.setattr(lookups, "PATIENT_MISSES", 0)


@pytest.mark.usefixtures("no_waiting")
def test_a_flood_from_many_addresses_leaves_known_callers_unharmed(service, user, wait):
    check_flood(service, user, wait, rounds=150)


def ask_from(address, user):
    return user.service.get(user.path(), user.sign(user.path()), source_ip=address).status_code


@contextmanager
def no_new_turns(service):
    """Stops the clock that gives out turns. Afterwards, it goes on from where it stopped."""

    def redis_now():
        seconds, microseconds = service.redis.time()
        return seconds * 1_000_000 + microseconds

    stopped_at = redis_now()
    with pytest.MonkeyPatch.context() as patch:
        break_lua(patch, lookups._ask, "clock[1] * 1000000 + clock[2]", str(stopped_at))
        yield
    service.redis.incrby(lookups._SPENT, redis_now() - stopped_at)


def stranger(user):
    return User(user.service, user.owner, random_address(), SigningKey.generate())


@pytest.mark.parametrize(
    "addresses",
    [
        pytest.param(["192.0.2.1", "192.0.2.2"], id="two addresses"),
        pytest.param([f"2001:db8:0:{n:x}::1" for n in range(500)], id="one IPv6 site"),
    ],
)
def test_a_newcomer_gets_through_a_flood_that_fills_every_query(service, user, addresses):
    service.configure(CHAIN_UNKNOWN_LOOKUPS_PER_MINUTE=120)
    with no_new_turns(service):
        flood = Counter(ask_from(addresses[n % len(addresses)], stranger(user)) for n in range(240))

    assert ask_from("198.51.100.1", user) == 200
    assert flood[503] > 150
    assert len(service.chain.requests) <= 20 + 2


def test_newcomers_get_through_a_flood_in_which_no_address_comes_twice(service, user):
    service.configure(CHAIN_UNKNOWN_LOOKUPS_PER_MINUTE=120)
    callers = [stranger(user) for _ in range(130)]
    for place in (60, 125):
        callers[place] = service.new_user()
    addresses = [f"203.0.113.{n}" for n in range(len(callers))]
    started = time.monotonic()

    with ThreadPoolExecutor(accounts.MOST_AT_ONCE - 5) as threads:
        statuses = list(threads.map(ask_from, addresses, callers))

    assert [place for place, status in enumerate(statuses) if status == 200] == [60, 125]
    assert len(service.chain.requests) <= 20 + (time.monotonic() - started) / 0.6 + 2


def test_a_newcomer_at_the_floods_own_address_gets_through_on_a_retry(service, user):
    service.configure(CHAIN_UNKNOWN_LOOKUPS_PER_MINUTE=120)
    with no_new_turns(service):
        while ask_from("192.0.2.1", stranger(user)) != 503:
            pass
        ask_from("192.0.2.1", user)
    time.sleep(0.7)

    assert ask_from("192.0.2.1", user) == 200


@pytest.mark.parametrize(("ids_are_dropped", "query"), [(False, "Objects"), (True, "Account")])
def test_a_flood_that_has_ended_keeps_no_one_out_and_its_ids_are_dropped(
    service, user, ids_are_dropped, query
):
    service.configure(CHAIN_UNKNOWN_LOOKUPS_PER_MINUTE=120)
    with no_new_turns(service):
        while service.redis.zcard(lookups._WAITING) < accounts.MOST_AT_ONCE:
            ask_from("192.0.2.1", stranger(user))
    if ids_are_dropped:
        assert service.redis.pttl(lookups._WAITING) <= 1600
        eventually(lambda: not service.redis.exists(lookups._WAITING))
    else:
        service.redis.persist(lookups._WAITING)
        time.sleep(0.7)
    before = service.chain.count(query)

    assert ask_from("192.0.2.1", user) == 200
    assert service.chain.count(query) > before


def test_a_full_queue_of_real_accounts_is_let_in_together(service):
    *waiting, last = users = [service.new_user() for _ in range(accounts.MOST_AT_ONCE)]
    service.redis.zadd(lookups._WAITING, {user.account_id: 0 for user in waiting})

    assert last.get().status_code == 200
    assert {user.get().status_code for user in users} == {200}
    assert len(service.chain.requests) == 2


def test_real_accounts_use_up_none_of_the_budget(service):
    assert {service.new_user().get().status_code for _ in range(LOOKUPS_PER_MINUTE + 5)} == {200}
    assert service.chain.count("Account") == LOOKUPS_PER_MINUTE + 5


@pytest.mark.slow
def test_a_real_key_far_over_its_budget_cannot_fill_redis_with_nonces(service, user):
    service.configure(READ_API_RATE_LIMIT_PER_MINUTE=1)
    user.get()
    refused = user.sign(user.path())
    assert service.get(user.path(), refused).status_code == 429

    statuses = [user.get("/api/whoami").status_code for _ in range(1200)]

    assert len(service.redis.keys("nonce:*")) == 1 + 1000 + statuses.count(200)
    assert service.get(user.path(), refused).status_code == 401


def test_made_up_api_keys_share_their_queries_and_good_keys_pass(service, monkeypatch):
    known, newcomers = service.new_key("memory:read"), [service.new_key("*") for _ in range(5)]
    assert known.get(VALIDATE).status_code == 200
    monkeypatch.setattr(screening, "PAUSE_SECONDS", PAUSE_SECONDS)
    queries, read = [], Database.read
    monkeypatch.setattr(Database, "read", lambda *given: queries.append(1) or read(*given))
    keys = [new_key() for _ in range(400)]
    for place, agent in enumerate((known, *newcomers)):
        keys.insert(20 + 60 * place, agent.key)
    started = time.monotonic()

    with ThreadPoolExecutor(40) as threads:
        replies = threads.map(lambda key: service.get(VALIDATE, {"x-api-key": key}), keys)
        statuses = Counter(reply.status_code for reply in replies)

    assert statuses == {401: 400, 200: 6}
    assert len(queries) <= (time.monotonic() - started) / PAUSE_SECONDS + 12


def test_a_cache_in_the_process_has_a_fixed_size():
    cache = Recent()
    for number in range(20_000):
        cache.put(str(number), number)

    assert sum(cache.get(str(number)) is not None for number in range(20_000)) == 2048


def test_the_checker_catches_look_ups_without_a_budget(service, user, wait, monkeypatch):
    break_lua(monkeypatch, lookups._ask, "spent_until - now > (burst - 1) * interval", "false")

    with caught(PROMISE):
        check_flood(service, user, wait, rounds=3 * LOOKUPS_PER_MINUTE)
