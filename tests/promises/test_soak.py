"""The feed's promises under real concurrency. `make soak` runs the first test at full length."""

import math
import os

import pytest

from tests.promises.sabotage import break_sql
from tests.promises.soak import Soak
from tests.promises.verdict import caught

pytestmark = pytest.mark.slow

WRITES_PER_ROUND = 1000
WRITES = int(os.environ.get("SOAK_WRITES", "2000"))
SEED = int(os.environ.get("SOAK_SEED", "0"))


def test_nothing_is_lost_and_no_one_deadlocks(service):
    counts = Soak(service, SEED, WRITES_PER_ROUND).run(math.ceil(WRITES / WRITES_PER_ROUND))

    print("", *(f"{count:>10,}  {name}" for name, count in sorted(counts.items())), sep="\n")
    assert counts["writes"] >= WRITES
    assert counts["requests retried"] < counts["pages"] / 100


def test_the_soak_catches_publishing_without_the_owners_lock(service):
    break_sql(
        service,
        "lock_owners",
        "DO UPDATE SET last_stamp = excluded.last_stamp WHERE false",
        "DO NOTHING",
    )
    # A commit that takes a moment, as it does on a real disk.
    break_sql(service, "publish", "RETURN published;", "PERFORM pg_sleep(0.005); RETURN published;")

    with caught("(Complete|Once|Exact totals|Good guest)"):
        Soak(service, SEED, WRITES_PER_ROUND).run(rounds=20)
