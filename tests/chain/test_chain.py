"""/agents, and what is made of the chain's answers."""

import os
import time
from pathlib import Path

import graphql
import pytest
from starlette.responses import Response

from memory_api import process
from memory_api.chain import accounts, client
from memory_api.errors import ChainUnavailable
from memory_api_cli.local.chain import SCHEMA
from memory_api_cli.local.ledger import LONGEST_LABEL_BYTES, MOST_KEYS
from memory_api_common.addresses import address_of, random_address

QUERIES = sorted(Path(client.__file__).with_name("queries").glob("*.graphql"))


def contents(answer):
    return answer["data"]["object"]["asMoveObject"]["contents"]


def test_agents_lists_the_accounts_keys(service, user):
    # From Sui's published test vector.
    key = bytes.fromhex("22647feeef363060bd4205a1671a15f10a1236765918b1b5f638d82f33cfc469")
    address = "0xa2d14fad60c56049ecf75246a481934691214ce413e6a8ae2fe6834c173a6133"
    service.ledger.add_key(user.account_id, key, 'a "label"')
    assert user.get(user.path("agents", limit="ignored")).json() == {
        "agents": [
            {"label": "cli", "sui_address": address_of(user.public_key)},
            {"label": 'a "label"', "sui_address": address},
        ],
        "snapshot_version": 2,
    }


def test_an_account_with_no_keys_is_an_empty_200(service, user):
    service.ledger.revoke_key(user.account_id, user.public_key)
    assert service.get(user.path("agents"), user.bearer()).json()["agents"] == []


def test_an_account_is_read_once_in_30_seconds_by_all_processes(service, user, wait):
    for _ in range(2):
        user.get(user.path("agents"))
        process.start_afresh()
        wait(10)
    assert service.chain.count("Account") == 1
    wait(10)
    user.get(user.path("agents"))
    assert service.chain.count("Account") == 2


def test_a_look_alike_object_is_no_account(service, user):
    def other_package(answer, *_):
        contents(answer)["type"]["repr"] = f"0x{'e' * 64}::account::MemWalAccount"
        return answer

    service.chain.tamper = other_package
    assert user.get().status_code == 401


def test_a_registry_entry_for_someone_elses_account_is_refused(service, user):
    other = service.new_user()

    def wrong_entry(answer, name, _):
        if name == "AccountOf":
            answer["data"]["address"]["dynamicField"]["value"]["json"] = other.account_id
        return answer

    service.chain.tamper = wrong_entry
    assert service.get(user.path(), user.bearer()).status_code == 401


OUTAGES = {
    "throttled": lambda *_: Response("slow down", 429),
    "not JSON": lambda *_: Response("<html>"),
    "no data": lambda *_: {},
    "an error that nulls the object": lambda answer, *_: {
        "data": answer["data"] | {"object": None},
        "errors": [{"message": "timeout"}],
    },
    "a stalled index": lambda answer, *_: {
        "data": answer["data"] | {"checkpoint": {"timestamp": "2026-01-01T00:00:00Z"}}
    },
}


@pytest.mark.parametrize("outage", OUTAGES)
def test_a_chain_outage_is_never_taken_for_a_revocation(service, user, outage):
    service.chain.tamper = OUTAGES[outage]
    for route, status in (("memories", 503), ("agents", 500)):
        for headers in (user.sign(user.path(route)), user.bearer()):
            response = service.get(user.path(route), headers)
            trace = response.headers["x-request-id"]
            assert response.status_code == status
            assert response.json() == {
                "error": f"Upstream temporarily unavailable (traceId: {trace})"
            }
            assert response.headers["retry-after"] == "5"
            assert response.headers["x-auth-error"] == "AUTH_UPSTREAM_UNAVAILABLE"
    service.chain.tamper = None
    assert user.get().status_code == 200


@pytest.mark.parametrize(("grace", "statuses"), [(0, [503, 503]), (60, [200, 503])])
def test_grace_trades_revocation_time_for_availability(service, user, wait, grace, statuses):
    service.configure(CHAIN_GRACE_SECS=grace)
    user.get()
    service.chain.fail()
    for status in statuses:
        wait(50)
        assert user.get().status_code == status


@pytest.mark.parametrize("path", QUERIES, ids=lambda path: path.stem)
def test_the_local_chain_accepts_our_queries(path):
    assert graphql.validate(SCHEMA, graphql.parse(path.read_text())) == []


def test_suis_own_schema_accepts_our_queries():
    folder = os.environ.get("REFERENCE_DATA")
    if not folder or not (file := Path(folder, "sui-schema.graphql")).exists():
        pytest.skip("REFERENCE_DATA names no folder with sui-schema.graphql")
    schema = graphql.build_schema(file.read_text())
    assert len(QUERIES) >= 4
    for path in QUERIES:
        assert graphql.validate(schema, graphql.parse(path.read_text())) == [], path.name


def test_a_full_batch_of_real_accounts_with_all_their_keys_is_read(service):
    users = [service.new_user() for _ in range(accounts.MOST_AT_ONCE)]
    for user in users:
        for _ in range(MOST_KEYS - 1):
            service.ledger.add_key(user.account_id, os.urandom(32), "x" * LONGEST_LABEL_BYTES)
    ids, deadline = [user.account_id for user in users], time.monotonic() + 30

    assert accounts.accounts_among(client.chain(), ids, deadline) == ids
    found = accounts.read_accounts(client.chain(), ids, deadline)

    assert [found[each][0].owner for each in ids] == [user.owner for user in users]


def test_a_batch_tells_accounts_from_other_objects_and_from_nothing(service, user):
    source, deadline = client.chain(), time.monotonic() + 30
    ids = [random_address(), user.account_id, source.deployment.registry_id]

    assert accounts.accounts_among(source, ids, deadline) == [user.account_id]
    found = accounts.read_accounts(source, ids, deadline)

    assert [account and account.owner for account, _ in found.values()] == [None, user.owner, None]


def test_a_batch_that_comes_back_short_is_an_outage(service, user):
    service.chain.tamper = lambda answer, *_: {"data": answer["data"] | {"multiGetObjects": [None]}}
    ids = [random_address(), user.account_id]
    with pytest.raises(ChainUnavailable):
        accounts.accounts_among(client.chain(), ids, time.monotonic() + 30)
