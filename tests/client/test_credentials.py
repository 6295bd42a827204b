"""Each kind of credential, and what the client says when one is refused."""

import subprocess
import sys
import time
from email.utils import formatdate

import bech32
import httpx
import pytest

from memory_api_client import ApiKey, Client, DelegateKey, OwnerToken, ServiceCredential, errors
from memory_api_common.addresses import random_address
from tests.support.service import SERVICE_CREDENTIAL

SEED = bytes(range(32))


def sui_key(flag=0):
    return bech32.bech32_encode("suiprivkey", bech32.convertbits(bytes([flag]) + SEED, 8, 5))


def ids(client):
    return [memory.memory_id for memory in client.memories()]


def test_importing_the_client_loads_nothing_of_the_server():
    program = "import sys, memory_api_client; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()

    assert "httpx" in loaded
    assert not {"psycopg", "redis", "aws_lambda_powertools", "boto3"} & set(loaded)


@pytest.mark.parametrize(
    "spelling", [f" 0x{SEED.hex()}\r\n", f"0X{SEED.hex().upper()}", sui_key(), sui_key().upper()]
)
def test_every_spelling_of_a_key_is_the_same_key(spelling):
    key = DelegateKey(spelling, " 0XAB ")
    assert key.public_key == DelegateKey(SEED.hex(), "ab").public_key
    assert key.account_id == "0x" + "ab".zfill(64)


def test_a_key_from_suis_own_test_suite_gives_its_public_key():
    key = DelegateKey("suiprivkey1qrwsjvr6gwaxmsvxk4cfun99ra8uwxg3c9pl0nhle7xxpe4s80y05ctazer", "1")
    assert key.public_key == "22647feeef363060bd4205a1671a15f10a1236765918b1b5f638d82f33cfc469"


@pytest.mark.parametrize(
    ("make", "secret", "cause"),
    [
        (lambda text: DelegateKey(text, "1"), SEED.hex()[:-1], "64 hex digits"),
        (lambda text: DelegateKey(text, "1"), sui_key()[:-1], "checksum"),
        (lambda text: DelegateKey(text, "1"), sui_key(flag=1), "not an Ed25519 key"),
        (lambda text: DelegateKey(SEED.hex(), text), sui_key(), "not an address"),
        (OwnerToken, "mos_0123:secret", "not an owner token"),
        (ApiKey, "mos_0123:sec\nret", "line break"),
        (lambda text: ServiceCredential(text, "1"), "“secret”", "non-ASCII"),
    ],
)
def test_a_bad_secret_is_explained_and_not_shown(make, secret, cause):
    with pytest.raises(errors.ConfigurationError, match=cause) as raised:
        make(secret)
    assert secret not in str(raised.value)


def test_every_credential_finds_its_owner_and_reads(service, user, connect):
    stored = user.store()
    for credential in (
        None,
        OwnerToken(f"Bearer {user.token()}\n"),
        ServiceCredential(SERVICE_CREDENTIAL, user.owner.upper()),
        ApiKey(service.new_key("memory:read", owner=user.owner).key),
    ):
        client = connect(credential)
        assert (client.owner, ids(client)) == (user.owner, [stored])
        assert [agent.label for agent in client.agents()] == ["cli"]


def test_a_teams_feed_is_read_by_its_own_key_or_by_naming_it(service, user, connect):
    team = service.operate("create_team", name="research")["team_id"]
    service.operate("set_member", team=team, member=user.owner, role="viewer")
    mine, ours = user.store(), user.store(owner=team)
    bound = ApiKey(service.new_key("memory:read", owner=user.owner, team=team).key)
    personal = ApiKey(service.new_key("memory:read", owner=user.owner).key)

    assert ids(connect(bound)) == ids(connect(personal, owner=team)) == [ours]
    assert ids(connect(personal)) == [mine]


def test_a_service_credential_keeps_its_token_and_renews_it_in_time(
    service, user, connect, wire, wait
):
    service.configure(OWNER_TOKEN_TTL_SECS=200)
    client = connect(ServiceCredential(SERVICE_CREDENTIAL, user.owner))
    for seconds, minted in ((0, 1), (100, 1), (85, 2)):
        wait(seconds)
        client.agents()
        assert wire.count("/owner-tokens") == minted
    assert wire.count("/agents") == 3


def test_a_service_credential_outlives_a_change_of_the_token_secret(service, user, connect):
    client = connect(ServiceCredential(SERVICE_CREDENTIAL, user.owner))
    before = client.agents()
    service.configure(OWNER_TOKEN_SECRET="another secret that is longer than 32 bytes")
    assert client.agents() == before


def test_each_refusal_says_what_to_check_and_is_not_retried(service, user, connect, sleeps):
    revoked = service.new_key("memory:read")
    service.operate("revoke_key", key_id=revoked.key_id)
    refused = errors.CredentialRefused
    for client, kind, advice in (
        (connect(DelegateKey(bytes(user.key).hex(), user.owner)), refused, "MEMWAL_ACCOUNT_ID"),
        (connect(DelegateKey(SEED.hex(), user.account_id)), refused, "revoked"),
        (connect(OwnerToken(user.token(expires_at=1))), refused, "expired at 1970"),
        (connect(OwnerToken(user.token(secret="other"))), refused, "another deployment"),
        (connect(ServiceCredential("wrong", user.owner)), refused, "SERVICE_CREDENTIAL"),
        (connect(ApiKey(revoked.key)), refused, "keys list"),
        (connect(ApiKey(service.new_key("knowledge:read").key)), errors.Forbidden, "scope"),
        (connect(owner=random_address()), errors.WrongOwner, "not that owner's"),
    ):
        with pytest.raises(kind, match=advice) as raised:
            ids(client)
        assert raised.value.request_id == service.logs[-1]["request_id"]
    assert sleeps == []


@pytest.mark.parametrize("flagged", [True, False])
def test_a_wrong_clock_is_named_with_its_error(connect, wire, monkeypatch, flagged):
    true_time = time.time

    def serve_by_the_true_clock(request):
        with monkeypatch.context() as server:
            server.setattr(time, "time", true_time)
            reply = wire.deliver(request)
        flag = {"x-auth-error": reply.headers["x-auth-error"]} if flagged else {}
        return httpx.Response(reply.status_code, headers=flag | {"date": formatdate(true_time())})

    wire.before = serve_by_the_true_clock
    monkeypatch.setattr(time, "time", lambda: true_time() - 1500)
    with pytest.raises(errors.ClockSkew, match=r"1[45]\d\d s behind"):
        connect().agents()


def test_the_environment_gives_a_client(env, user, monkeypatch):
    with pytest.raises(errors.ConfigurationError, match="MEMORY_API_URL"):
        Client.from_environment()
    for name, value in env.items():
        monkeypatch.setenv(name, f" {value} ")
    monkeypatch.setenv("MEMORY_API_KEY", "")
    # A loopback request must not go through it.
    monkeypatch.setenv("HTTP_PROXY", "http://127.0.0.1:1")
    monkeypatch.delenv("NO_PROXY", raising=False)
    monkeypatch.delenv("no_proxy", raising=False)
    with Client.from_environment() as client:
        assert client.owner == user.owner
