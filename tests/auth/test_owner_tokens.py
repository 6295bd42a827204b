"""Reading with owner tokens, probing them, and minting them."""

import hashlib
import hmac
import json
import time
from dataclasses import replace
from datetime import datetime

import pytest

from memory_api_common.addresses import random_address
from tests.support.service import SERVICE_CREDENTIAL, TOKEN_SECRET, b64, open_cursor


def mint(service, value, credential=SERVICE_CREDENTIAL, headers=None, **options):
    sent = {"content-type": "application/json", "x-service-credential": credential}
    body = value if isinstance(value, bytes) else json.dumps(value).encode()
    return service.request("POST", "/v1/owner-tokens", sent | (headers or {}), body, **options)


@pytest.mark.parametrize("route", ["memories", "namespaces", "agents"])
def test_a_token_reads_its_own_owner_and_needs_the_scope(service, user, route):
    assert service.get(user.path(route), user.bearer()).status_code == 200
    theirs = service.get(service.new_user().path(route), user.bearer())
    assert (theirs.status_code, theirs.json()) == (403, {"error": "owner mismatch"})
    unscoped = service.get(user.path(route), user.bearer(permissions=["memory:read"]))
    assert (unscoped.status_code, unscoped.json()) == (
        403,
        {"error": "the token lacks memories.read"},
    )


def test_every_bad_token_is_the_same_bare_401(service, user):
    payload, signature = user.token().split(".")
    other_payload = service.new_user().token().split(".")[0]
    for token in [
        user.token(expires_at=int(time.time())),
        user.token(secret="another secret, also over 32 bytes long"),
        user.token(audience="other"),
        user.token(permissions="memories.read"),
        user.token(owner_address="nonsense"),
        user.token(owner_address=random_address()),
        f"{other_payload}.{signature}",
        f"{payload}.{signature}.",
        payload,
        "",
        "é.é",
    ]:
        response = service.get(user.path(), {"authorization": f"Bearer {token}"})
        assert (response.status_code, response.content) == (401, b""), token


def test_with_no_secret_no_token_works(service, user):
    service.configure(OWNER_TOKEN_SECRET="  ")
    for secret in (TOKEN_SECRET, ""):
        assert service.get(user.path(), user.bearer(secret=secret)).status_code == 401
    assert mint(service, {"owner": user.owner}).status_code == 503


def test_any_authorization_header_selects_the_bearer_path(service, user):
    for authorization in ("Bearer wrong", "Basic dTpw", ""):
        headers = user.sign(user.path()) | {"authorization": authorization}
        assert service.get(user.path(), headers).status_code == 401
    headers = {"authorization": f" bEARER  {user.token()} ", "x-signature": "ignored"}
    assert service.get(user.path(), headers).status_code == 200


def test_a_token_stops_within_30_seconds_of_deactivation(service, user, wait):
    headers = user.bearer()
    assert service.get(user.path(), headers).status_code == 200
    service.ledger.set_active(user.account_id, False)
    wait(30)
    assert service.get(user.path(), headers).status_code == 401


def test_the_probe_checks_the_token_and_nothing_else(service, user):
    nobody = replace(user, owner=random_address())
    probe = nobody.path("_token_probe")
    response = service.get(probe, nobody.bearer())
    assert response.json() == {"ok": True, "owner": nobody.owner, "permissions": ["memories.read"]}
    assert (service.chain.requests, service.redis.keys()) == ([], [])

    for headers, status in [
        ({}, 401),
        (nobody.sign(probe), 401),
        ({"x-api-key": nobody.token()}, 401),
        (nobody.bearer(audience="other"), 401),
        (user.bearer(), 403),
        (nobody.bearer(permissions=[]), 403),
    ]:
        response = service.get(probe, headers)
        assert (response.status_code, response.content) == (status, b"")


def test_a_minted_token_is_in_the_relayers_format_and_reads(service, user):
    minted = mint(service, {"owner": f" {user.owner.upper()} ", "scope": "memories.read"}).json()
    payload, signature = minted["token"].split(".")
    claims = open_cursor(payload)

    assert minted.keys() == {"token", "expires_at", "permissions"}
    assert signature == b64(hmac.digest(TOKEN_SECRET.encode(), payload.encode(), hashlib.sha256))
    assert claims == {
        "subject": "console",
        "owner_address": user.owner,
        "audience": "memwal",
        "issued_at": claims["issued_at"],
        "expires_at": claims["issued_at"] + 900,
        "nonce": claims["nonce"],
        "permissions": ["memories.read"],
    }
    assert (
        datetime.strptime(minted["expires_at"], "%Y-%m-%dT%H:%M:%S%z").timestamp()
        == claims["expires_at"]
    )
    assert service.get(user.path(), {"authorization": f"Bearer {minted['token']}"}).is_success


def test_a_tokens_life_is_capped_at_a_day(service, user):
    service.configure(OWNER_TOKEN_TTL_SECS=10**9)
    claims = open_cursor(mint(service, {"owner": user.owner}).json()["token"].split(".")[0])
    assert claims["expires_at"] - claims["issued_at"] == 86_400


def test_minting_needs_the_service_credential(service, user):
    for credential in ("wrong", "", "é"):
        response = mint(service, {"owner": user.owner}, credential)
        assert (response.status_code, response.content) == (401, b"")
    service.configure(OWNER_TOKEN_SERVICE_CREDENTIAL="")
    assert mint(service, {"owner": user.owner}, "").status_code == 401


def test_minting_refuses_bad_bodies_and_owners_without_an_active_account(service, user):
    inactive = service.new_user()
    service.ledger.set_active(inactive.account_id, False)
    for body, status, message in [
        (b"{", 400, "not valid JSON"),
        (b"\xff", 400, "not valid JSON"),
        (b'{"x":' + b"[" * 4000, 400, "not valid JSON"),
        ({}, 422, "owner"),
        ({"owner": 5}, 422, "owner"),
        ({"owner": "x" * 5000}, 413, "4096"),
        ({"owner": "0x12"}, 400, "owner must be a 0x-prefixed 32-byte Sui address"),
        ({"owner": user.owner, "permissions": ["admin"]}, 400, "only grants memories.read"),
        ({"owner": user.owner, "scope": "memory:read"}, 400, "only grants memories.read"),
        ({"owner": random_address()}, 400, "owner has no MemWalAccount"),
        ({"owner": inactive.owner}, 403, "MemWalAccount has been deactivated"),
    ]:
        response = mint(service, body)
        assert response.status_code == status, body
        assert message in response.json()["error"]
    assert mint(service, {}, headers={"content-type": "text/plain"}).status_code == 415


@pytest.mark.parametrize(
    ("setting", "layer", "period", "retry_after"),
    [
        ("IP_PER_MINUTE", "ip_burst", "min", 60),
        ("IP_PER_HOUR", "ip_sustained", "hour", 300),
        ("PER_MINUTE", "credential_burst", "min", 60),
        ("PER_HOUR", "credential_sustained", "hour", 300),
        ("OWNER_PER_MINUTE", "owner_burst", "min", 60),
        ("OWNER_PER_HOUR", "owner_sustained", "hour", 300),
    ],
)
def test_each_minting_budget_refuses_and_the_refusal_costs_nothing(
    service, user, setting, layer, period, retry_after
):
    service.configure(**{f"OWNER_TOKEN_RATE_LIMIT_{setting}": 2})
    responses = [mint(service, {"owner": user.owner}) for _ in range(4)]
    assert [response.status_code for response in responses] == [200, 200, 429, 429]
    assert responses[-1].headers["retry-after"] == str(retry_after)
    assert responses[-1].json() == {
        "error": "Rate limit exceeded",
        "layer": f"owner_token_{layer}",
        "limit": f"2 weighted-requests/{period}",
        "retry_after_seconds": retry_after,
    }
    assert [service.redis.zcard(key) for key in service.redis.keys("rate:{ownertoken}*")] == [2] * 6


def test_guessing_the_credential_spends_only_the_guessers_budget(service, user):
    service.configure(OWNER_TOKEN_RATE_LIMIT_IP_PER_MINUTE=2, OWNER_TOKEN_RATE_LIMIT_PER_MINUTE=2)
    guesses = [
        mint(service, {}, "guess", {"x-forwarded-for": f"192.0.2.{n}"}, source_ip=f"2001:db8::{n}")
        for n in range(3)
    ]
    assert [response.status_code for response in guesses] == [401, 401, 429]
    assert mint(service, {"owner": user.owner}).status_code == 200


def test_behind_a_trusted_proxy_the_budget_follows_the_forwarded_address(service):
    service.configure(OWNER_TOKEN_RATE_LIMIT_IP_PER_MINUTE=1, TRUSTED_PROXY_HOPS=1)
    forwarded = ["192.0.2.1, 127.0.0.1", "192.0.2.2, 127.0.0.1", "forged, 192.0.2.2, 127.0.0.1"]
    statuses = [mint(service, {}, "", {"x-forwarded-for": hops}).status_code for hops in forwarded]
    assert statuses == [401, 401, 429]
