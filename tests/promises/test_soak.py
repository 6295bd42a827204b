"""The feed's promises under real concurrency. `make soak` runs the first test at full length."""

import os

import pytest

from tests.promises import outages
from tests.promises.sabotage import break_sql
from tests.promises.soak import Soak
from tests.promises.verdict import caught

pytestmark = pytest.mark.slow

WRITES = int(os.environ.get("SOAK_WRITES", "3000"))
WRITES_PER_ROUND = max(250, WRITES // 250)
# So that even a short run goes back in time in each of the four ways.
ROUNDS_BETWEEN_RESTORES = 1 if WRITES < 20_000 else 4
SEED = int(os.environ.get("SOAK_SEED", "0"))


@pytest.fixture
def postgres(tmp_path):
    with outages.mortal_postgres(tmp_path / "pg") as server:
        yield server


@pytest.fixture
def database_url(postgres):
    return postgres.url


def test_nothing_is_lost_and_no_one_deadlocks(service, postgres):
    counts = Soak(service, postgres, SEED, WRITES_PER_ROUND, ROUNDS_BETWEEN_RESTORES).run(WRITES)

    print("", *(f"{count:>10,}  {name}" for name, count in sorted(counts.items())), sep="\n")
    assert counts["crashes"]
    assert counts["failovers that lost nothing"]
    assert counts["resyncs"]
    assert counts["requests retried"] < counts["pages"] / 100 + 10 * counts["crashes"]


def test_the_soak_catches_publishing_without_the_owners_lock(service, postgres):
    break_sql(service, "lock_owner", " FOR NO KEY UPDATE", "")
    # A commit that takes a moment, as it does on a real disk.
    break_sql(service, "publish", "RETURN published;", "PERFORM pg_sleep(0.005); RETURN published;")

    with caught("(Complete|Fresh|Once|Exact totals|Good guest|Told)"):
        Soak(service, postgres, SEED, 1000, rounds_between_restores=100).run(20_000)


def test_the_soak_catches_a_feed_that_keeps_its_era_through_a_failover(service, postgres):
    break_sql(service, "keep_era", "IF FOUND THEN", "IF false THEN")

    with caught("(Complete|Fresh|Exact totals|Told)"):
        Soak(service, postgres, SEED, 250, rounds_between_restores=1).run(3000)
