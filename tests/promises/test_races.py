"""No replay, Metered and Revoked, with several processes racing on one Redis."""

import time

import pytest

from memory_api.auth import account_cache
from memory_api.chain import accounts
from memory_api.db import redis_store
from memory_api.limits import limiter
from memory_api_cli.server.events import http_event
from tests.promises.racers import race
from tests.promises.sabotage import break_lua
from tests.promises.verdict import caught, require

pytestmark = pytest.mark.slow

WHOAMI = "/api/whoami"
VALIDATE = "/v1/auth/token/validate"


def get(target, headers):
    return http_event("GET", target, headers.items())


def signed(user, target=WHOAMI):
    return get(target, user.sign(target))


def check_no_replay(user, sabotage=None):
    statuses = race([signed(user)] * 50, 5, sabotage=sabotage)
    require(statuses == {200: 1, 401: 49}, "No replay", statuses)


def check_metered(events, passing, warm_up=None, sabotage=None):
    statuses = race(events, 10, warm_up, sabotage)
    require(statuses == {200: passing, 429: len(events) - passing}, "Metered", statuses)


def check_revocation_beats_a_read_in_flight(service, user, monkeypatch):
    read_account = accounts.read_account

    def overtaken(*arguments):
        answer = read_account(*arguments)
        monkeypatch.setattr(accounts, "read_account", read_account)
        service.ledger.revoke_key(user.account_id, user.public_key)
        assert race([signed(user)], 1) == {401: 1}
        return answer

    monkeypatch.setattr(accounts, "read_account", overtaken)
    statuses = [user.get().status_code, user.get().status_code, *race([signed(user)], 1)]
    require(statuses == [401] * 3, "Revoked", f"after another process had refused it: {statuses}")


@pytest.fixture
def known_user(service, user):
    """With a whole budget of 200, and an account that has been read."""
    service.configure(READ_API_RATE_LIMIT_PER_MINUTE=200, MEMORY_OS_RATE_LIMIT_DATA_PLANE=200)
    assert account_cache.account_of(user.owner)
    # Or each of the first thousand requests would ask PostgreSQL how old the cache is.
    limiter.mark_the_cache()
    return user


def test_one_signed_request_sent_50_times_at_once_passes_once_and_costs_one(known_user):
    check_no_replay(known_user)

    assert known_user.get().headers["x-ratelimit-remaining"] == "198"


def test_of_1000_signed_requests_at_once_exactly_200_pass(known_user):
    check_metered([signed(known_user) for _ in range(1000)], 200)


def test_of_1000_requests_of_weight_2_with_different_tokens_exactly_100_pass(known_user):
    events = [get(known_user.path("agents"), known_user.bearer()) for _ in range(1000)]

    check_metered(events, 100)


def test_of_1000_requests_with_an_api_key_exactly_200_pass(service, known_user):
    headers = {"x-api-key": service.new_key("memory:read").key}
    # Charged to the other budget. It saves each thread from looking the key up.
    warm_up = get(known_user.path(), headers)

    check_metered([get(VALIDATE, headers)] * 1000, 200, warm_up)


def test_a_revocation_beats_a_chain_read_in_flight(service, user, monkeypatch):
    check_revocation_beats_a_read_in_flight(service, user, monkeypatch)


def counting_before_charging(monkeypatch):
    """The usual mistake: ask Redis first, and then write whatever it holds by now."""
    charge = limiter.charge

    def in_two_steps(budgets, weight=1, nonce=None):
        has_room = redis_store.command("ZCARD", budgets[0].key) < budgets[0].limit
        time.sleep(1)
        return charge([budgets[0]._replace(limit=10_000)] if has_room else budgets, weight, nonce)

    monkeypatch.setattr(limiter, "charge", in_two_steps)


def not_checking_nonces(monkeypatch):
    break_lua(monkeypatch, limiter._charge, "holder and holder ~= ticket", "false")


def test_the_checker_catches_a_replay(known_user):
    with caught("No replay"):
        check_no_replay(known_user, not_checking_nonces)


def test_the_checker_catches_a_limiter_that_is_not_atomic(known_user):
    events = [signed(known_user) for _ in range(400)]

    with caught("Metered"):
        check_metered(events, 200, sabotage=counting_before_charging)


def test_the_checker_catches_a_late_read_that_overwrites(service, user, monkeypatch):
    break_lua(monkeypatch, account_cache._keep_newer, "if outranks then", "if false then")

    with caught("Revoked"):
        check_revocation_beats_a_read_in_flight(service, user, monkeypatch)
