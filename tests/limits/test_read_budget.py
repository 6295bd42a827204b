"""The read routes' weighted sliding window."""

import time
from dataclasses import replace

from nacl.signing import SigningKey

from memory_api_cli.local.servers import free_port


def remaining(response):
    return int(response.headers["x-ratelimit-remaining"])


def age_budgets(service, seconds):
    for key in service.redis.keys("rate:read:*"):
        for entry in service.redis.zrange(key, 0, -1):
            service.redis.zincrby(key, -seconds * 1000, entry)


def test_the_default_is_200_a_minute_with_the_specified_refusal(service, user):
    service.configure(READ_API_RATE_LIMIT_PER_MINUTE="")
    assert {user.get(user.path("agents")).status_code for _ in range(100)} == {200}
    response = user.get()
    assert (response.status_code, response.headers["retry-after"]) == (429, "60")
    assert response.json() == {
        "error": "Rate limit exceeded",
        "layer": "read_delegate_key",
        "limit": "200 weighted-requests/min",
        "retry_after_seconds": 60,
    }
    assert response.headers["x-ratelimit-limit"] == "200"
    assert response.headers["x-ratelimit-policy"] == "read_delegate_key"
    assert 0 < int(response.headers["x-ratelimit-reset"]) - time.time() <= 61
    assert service.redis.zcard(f"rate:read:dk:{{{user.public_key.hex()}}}") == 200


def test_routes_share_one_budget_by_their_weights(service, user):
    service.configure(READ_API_RATE_LIMIT_PER_MINUTE=10)
    responses = [
        user.get(user.path("memories")),
        user.get(user.path("namespaces")),
        user.get(user.path("agents")),
        user.get("/api/whoami"),
        user.post("/api/stats", {}),
        user.get(user.path(limit=0)),
        user.get(service.new_user().path()),
    ]
    assert [remaining(response) for response in responses] == [9, 8, 6, 5, 4, 3, 2]


def test_a_refusal_a_replay_and_a_forgery_cost_nothing(service, user):
    service.configure(READ_API_RATE_LIMIT_PER_MINUTE=2)
    headers = user.sign(user.path())
    service.get(user.path(), headers)
    assert service.get(user.path(), headers).status_code == 401
    assert service.get(user.path(limit=1), user.sign(user.path())).status_code == 401
    assert user.get(user.path("agents")).status_code == 429
    assert user.get().status_code == 200


def test_the_window_slides_on_redis_clock(service, user, wait):
    service.configure(READ_API_RATE_LIMIT_PER_MINUTE=2)
    user.get()
    age_budgets(service, 40)
    user.get()
    wait(120)
    assert user.get().status_code == 429
    age_budgets(service, 20)
    assert [user.get().status_code for _ in range(2)] == [200, 429]


def test_another_spelling_gets_no_fresh_budget(service, user):
    service.configure(READ_API_RATE_LIMIT_PER_MINUTE=1)
    user.get()
    headers = user.sign(user.path()) | {"x-public-key": "0x" + user.public_key.hex().upper()}
    assert service.get(user.path(), headers).status_code == 429
    assert service.get(user.path(), user.bearer()).status_code == 200
    shouted = user.bearer(owner_address=user.owner.upper())
    assert service.get(user.path(), shouted).status_code == 429


def test_each_delegate_key_has_its_own_budget(service, user):
    service.configure(READ_API_RATE_LIMIT_PER_MINUTE=1)
    second = replace(user, key=SigningKey.generate())
    service.ledger.add_key(user.account_id, second.public_key, "second")
    assert [caller.get().status_code for caller in (user, user, second)] == [200, 429, 200]


def test_with_redis_down_nothing_is_served(service, user):
    service.configure(REDIS_URL=f"redis://127.0.0.1:{free_port()}")
    signed, bearer = user.get(), service.get(user.path(), user.bearer())
    assert (signed.status_code, signed.content, signed.headers["retry-after"]) == (401, b"", "30")
    assert (bearer.status_code, bearer.headers["retry-after"]) == (503, "30")
    assert bearer.json() == {
        "error": "Rate limiter temporarily unavailable",
        "retry_after_seconds": 30,
    }
    assert service.logs[-1]["FailClosedRefusals"] == 1
