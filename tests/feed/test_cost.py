"""What a request costs, counted and not timed."""

import os
import re
import subprocess
import sys

import psycopg
import pytest

from memory_api.db.connection import database
from memory_api_cli.server.application import ROOT
from tests.support.plans import plans_of, rows_read, skip_link_checks
from tests.support.proxy import Proxy


@pytest.mark.parametrize(
    ("route", "queries"),
    [
        ("memories?limit=500", 1),
        ("namespaces", 1),
        ("agents", 0),
        ("browse?limit=500&status=active", 1),
        ("memories/one", 1),
        ("summary?include=namespaces", 1),
    ],
)
def test_a_warm_request_makes_one_round_trip_to_each_store_and_none_to_the_chain(
    service, user, route, queries
):
    user.store_many(600)
    agent = service.new_key("memory:read", owner=user.owner)
    user.store("one")
    target = user.path(route)
    with Proxy(service.database_url) as postgres, Proxy(os.environ["REDIS_URL"]) as redis:
        service.configure(DATABASE_URL=postgres.url, REDIS_URL=redis.url)
        for credential in (
            lambda: user.sign(target),
            user.bearer,
            lambda: {"x-api-key": agent.key},
        ):
            service.get(target, credential())
            user.store()
            postgres.round_trips = redis.round_trips = 0
            service.chain.requests.clear()
            assert service.get(target, credential()).status_code == 200
            assert (postgres.round_trips, redis.round_trips, service.chain.requests) == (
                queries,
                1,
                [],
            )


def test_a_connections_first_page_takes_one_round_trip_and_an_error_spoils_no_later_one(
    service, user
):
    with Proxy(service.database_url) as postgres:
        service.configure(DATABASE_URL=postgres.url)
        user.walk("namespaces")
        postgres.round_trips = 0
        user.walk()
        assert postgres.round_trips == 1
        user.store()
        service.db.execute("ALTER TABLE memory_api.feed ADD CONSTRAINT broken CHECK (false)")
        assert user.get().status_code == 500
        service.db.execute("ALTER TABLE memory_api.feed DROP CONSTRAINT broken")
        assert len(user.walk().ids) == 1


def test_a_call_is_prepared_once_however_often_it_is_made(service):
    for number in range(3):
        assert database().read("SELECT routines.within_integer(%s)", (number,)) == [(number,)]
    assert database().call("SELECT count(*) FROM pg_prepared_statements") == 1


def test_a_statement_that_cannot_be_prepared_fails_with_its_own_error_until_it_can(service):
    with pytest.raises(psycopg.errors.UndefinedFunction):
        database().read("SELECT routines.later(%s)", (1,))
    service.db.execute("CREATE FUNCTION routines.later(n integer) RETURNS integer RETURN n")
    assert database().read("SELECT routines.later(%s)", (1,)) == [(1,)]


@pytest.mark.parametrize("analyzed", [False, True])
def test_the_plans_that_pages_settle_on_read_little_more_than_the_page(service, user, analyzed):
    db = service.writer(autocommit=True)
    start = f"'{user.owner}', 'epoch', NULL, NULL, 10"
    calls = [
        f"SELECT routines.memories_page({start}, NULL, NULL, NULL)",
        f"SELECT routines.memories_page({start}, 'last', NULL, NULL)",
        f"SELECT routines.namespaces_page({start}, NULL, NULL)",
    ]
    skip_link_checks(service)
    user.store()
    db.execute("VACUUM ANALYZE")
    for call in calls * 6:
        db.execute(call)
    service.new_user().store_many(1000)
    db.execute(
        "INSERT INTO vector_entries (id, owner, blob_id, namespace)"
        " SELECT n, %s, 'b', n FROM generate_series(1, 1000) n",
        (user.owner,),
    )
    user.store_many(100, "last")
    service.publish()
    if analyzed:
        db.execute("ANALYZE")

    plans = plans_of(db, *calls)
    assert 10 <= max(rows_read(plans)) <= 11
    assert not re.search("Seq Scan|Sort|JIT|Rows Removed", plans)


@pytest.mark.parametrize("function", ["memories", "namespaces", "agents"])
def test_a_read_function_loads_only_what_it_uses(function):
    probe = "import sys, app; print(*sys.modules)"
    folder = ROOT / "functions" / function
    loaded = subprocess.check_output([sys.executable, "-c", probe], cwd=folder, text=True).split()
    unwanted = {
        "mcp",
        "pydantic",
        "jinja2",
        "starlette",
        "boto3",
        "memory_api_cli",
        "memory_api.search",
    }
    assert unwanted.isdisjoint(loaded)
    assert ("psycopg" in loaded) == (function != "agents")
