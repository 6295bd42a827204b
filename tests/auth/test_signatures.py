"""Ed25519-signed requests."""

import time
import uuid
from dataclasses import replace

import pytest
from nacl.signing import SigningKey

from memory_api import process
from memory_api_cli.server.events import http_event
from memory_api_common.addresses import random_address

ROUTES = ["memories", "namespaces", "agents"]


def assert_refused(service, target, headers, reason, body=b""):
    started = time.perf_counter()
    response = service.request("GET", target, headers, body)
    assert time.perf_counter() - started >= 0.1
    assert (response.status_code, response.content, service.refusal) == (401, b"", reason)
    return response


@pytest.mark.parametrize("route", ROUTES)
def test_every_route_needs_a_credential_for_its_own_owner(service, user, route):
    assert user.get(user.path(route)).status_code == 200
    assert_refused(service, user.path(route), {}, "signing_headers_missing")
    for owner in (service.new_user().owner, "nonsense", "0x" + "1" * 65):
        response = user.get(f"/v1/owners/{owner}/{route}")
        assert (response.status_code, response.json()) == (403, {"error": "owner mismatch"})


@pytest.mark.parametrize(
    ("header", "value", "reason"),
    [
        ("x-public-key", None, "signing_headers_missing"),
        ("x-signature", None, "signing_headers_missing"),
        ("x-timestamp", None, "signing_headers_missing"),
        ("x-public-key", "zz", "public_key_malformed"),
        ("x-public-key", "ab" * 31, "public_key_malformed"),
        ("x-public-key", "00" * 32, "signature_mismatch"),
        ("x-signature", "é" * 128, "signature_malformed"),
        ("x-signature", "00" * 64, "signature_mismatch"),
        ("x-timestamp", "1.5e9", "timestamp_malformed"),
        ("x-timestamp", "9" * 5000, "timestamp_malformed"),
        ("x-nonce", "", "nonce_malformed"),
        ("x-nonce", "not a uuid", "nonce_malformed"),
        ("x-nonce", "0b7f9a3e-1111-4222-8333-444455556666", "signature_mismatch"),
        ("x-account-id", "0x1", "signature_mismatch"),
        ("x-account-id", "\ud800", "signature_mismatch"),
        ("x-account-id", None, "signature_mismatch"),
    ],
)
def test_a_bad_header_is_a_bare_slow_401_whose_cause_is_logged(
    service, user, header, value, reason
):
    headers = user.sign(user.path()) | {header: value}
    headers = {name: value for name, value in headers.items() if value is not None}
    response = assert_refused(service, user.path(), headers, reason)
    assert "x-auth-error" not in response.headers


def test_no_nonce_is_a_bare_426(service, user):
    headers = user.sign(user.path())
    del headers["x-nonce"]
    response = service.get(user.path(), headers)
    assert (response.status_code, response.content) == (426, b"")


def test_a_tampered_path_query_method_or_body_is_refused(service, user):
    target = user.path(limit=5, other="x")
    for sent in (user.path(limit=6, other="x"), user.path(other="x", limit=5), user.path("agents")):
        assert_refused(service, sent, user.sign(target), "signature_mismatch")
    assert_refused(service, target, user.sign(target, "POST"), "signature_mismatch")
    assert_refused(service, target, user.sign(target), "signature_mismatch", body=b"x")


@pytest.mark.parametrize("query", ["?", "?z=1&limit=2&a=%3a%2B+&flag&e="])
def test_the_target_is_verified_exactly_as_sent(user, query):
    assert user.get(user.path() + query).status_code == 200


def test_the_timestamp_may_be_300_seconds_out_either_way(service, user, monkeypatch):
    now = int(time.time())
    monkeypatch.setattr(time, "time", lambda: now + 0.5)
    for sign in (1, -1):
        assert user.get(timestamp=now + sign * 300).status_code == 200
        headers = user.sign(user.path(), timestamp=now + sign * 301)
        response = assert_refused(service, user.path(), headers, "timestamp_out_of_bounds")
        assert response.headers["x-auth-error"] == "ERR_TIMESTAMP_OUT_OF_BOUNDS"


def test_a_nonce_is_used_once_on_any_route_and_in_any_spelling(service, user):
    nonce = uuid.uuid1()
    headers = user.sign(user.path(), nonce=str(nonce))
    assert service.get(user.path(), headers).status_code == 200
    assert_refused(service, user.path(), headers, "nonce_replayed")
    process.start_afresh()
    for spelling in (nonce.hex.upper(), nonce.urn):
        again = user.sign(user.path("agents"), nonce=spelling)
        assert_refused(service, user.path("agents"), again, "nonce_replayed")


def test_a_nonce_outlives_every_timestamp_that_could_carry_it(service, user):
    user.get(timestamp=int(time.time()) + 299)
    [key] = service.redis.keys("nonce:*")
    assert service.redis.ttl(key) > 601


def test_a_forgery_does_not_use_up_a_nonce(service, user):
    headers = user.sign(user.path())
    service.get(user.path(), headers | {"x-signature": "00" * 64})
    assert service.get(user.path(), headers).status_code == 200


def test_case_spaces_and_0x_make_no_difference(service, user):
    target = f"/v1/owners/{user.owner[2:].upper()}/memories"
    headers = user.sign(target, account_id=user.account_id[2:].upper())
    headers["x-public-key"] = f" 0x{headers['x-public-key'].upper()} "
    headers["x-signature"] = headers["x-signature"].upper()
    event = http_event("GET", target)
    event["headers"] = {name.title(): value for name, value in headers.items()}
    assert service.send(event).status_code == 200


def test_a_key_that_the_account_does_not_hold_is_refused(service, user):
    stranger = replace(user, key=SigningKey.generate())
    for headers, reason in [
        (stranger.sign(user.path()), "key_not_in_an_active_account"),
        (user.sign(user.path(), account_id=random_address()), "key_not_in_an_active_account"),
        (user.sign(user.path(), account_id='0x1") {'), "account_id_malformed"),
    ]:
        assert_refused(service, user.path(), headers, reason)


def test_without_an_account_id_the_cache_decides_and_then_the_setting(service, user):
    assert user.get(account_id="").status_code == 401
    user.get()
    process.start_afresh()
    assert user.get(account_id="").status_code == 200

    service.redis.delete(*service.redis.keys("delegate:*"))
    service.configure(MEMWAL_ACCOUNT_ID=user.account_id.upper())
    assert user.get(account_id="").status_code == 200


def test_the_signed_account_id_decides_for_a_key_in_two_accounts(service, user):
    second = replace(service.new_user(), key=user.key)
    service.ledger.add_key(second.account_id, user.public_key, "shared")
    for signer in (user, second, user):
        assert signer.get("/api/whoami").json()["owner"] == signer.owner
    assert user.get(second.path()).status_code == 403


@pytest.mark.parametrize("change", ["revoke", "deactivate"])
def test_a_revocation_takes_at_most_30_seconds(service, user, wait, change):
    assert user.get().status_code == 200
    if change == "revoke":
        service.ledger.revoke_key(user.account_id, user.public_key)
    else:
        service.ledger.set_active(user.account_id, False)
    wait(30)
    assert user.get().status_code == 401
    assert user.get(account_id="").status_code == 401
    assert service.redis.keys("delegate:*") == []


def test_a_new_key_works_without_waiting_for_the_cache(service, user, wait):
    user.get()
    newcomer = replace(user, key=SigningKey.generate())
    service.ledger.add_key(user.account_id, newcomer.public_key, "new")
    wait(2)
    assert newcomer.get().status_code == 200


def test_with_no_chain_configured_signatures_and_tokens_are_refused(service, user):
    service.configure(SUI_NETWORK="", SUI_GRAPHQL_URL="")
    assert_refused(service, user.path(), user.sign(user.path()), "no_chain_configured")
    assert service.get(user.path(), user.bearer()).status_code == 401
