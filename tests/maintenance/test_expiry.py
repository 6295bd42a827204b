"""The expiry sweep, against the local chain."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from starlette.responses import Response

from memory_api.admin import run_step
from memory_api.admin import sweep as admin_sweep
from memory_api.chain import client, walrus
from memory_api.chain.client import chain
from memory_api.db.connection import database
from memory_api.errors import ChainUnavailable
from memory_api.maintenance import expiry
from memory_api.maintenance import run as rounds
from memory_api_cli.local.ledger import FIRST_EPOCH as EPOCH
from memory_api_cli.local.ledger import Blob
from memory_api_cli.server.application import LambdaContext, handler_of
from memory_api_common import base64url
from tests.support.clocks import StoppedClock, counting_waits
from tests.support.command import run
from tests.support.service import Replica

EPOCH_LENGTH = timedelta(days=14)


@pytest.fixture(autouse=True)
def unhurried(service):
    service.configure(SWEEP_CHAIN_REQUESTS_PER_SECOND=10_000)


def sweep(seconds=290):
    return handler_of("maintenance")({}, LambdaContext("maintenance", seconds))


def new_blob_id():
    return base64url.encode(os.urandom(32))


def store_on_walrus(user, count=1, end_epoch=EPOCH + 5):
    """Memories whose ids are their blobs' ids."""
    blob_ids = [new_blob_id() for _ in range(count)]
    user.service.db.execute(
        "INSERT INTO vector_entries (id, owner, blob_id) SELECT b, %s, b FROM unnest(%s::text[]) b",
        (user.owner, blob_ids),
    )
    user.service.ledger.add_blobs(user.owner, [Blob(blob_id, end_epoch) for blob_id in blob_ids])
    return blob_ids


def end_epochs(user):
    return [memory["end_epoch"] for memory in user.walk(limit=500).all("memories")]


def shift_epoch_start(service, **shift):
    def shifted(answer, name, _):
        if name == "Clock":
            state = answer["data"]["object"]["dynamicFields"]["nodes"][0]["value"]["json"][
                "epoch_state"
            ]
            state["pos0"] = str(int(state["pos0"]) + int(timedelta(**shift).total_seconds() * 1000))
        return answer

    service.chain.tamper = shifted


def test_an_expiry_is_found_sent_once_and_written_only_to_our_tables(service, user):
    [memory_id] = store_on_walrus(user)
    replica = Replica(user)
    replica.poll()
    relayers_row = service.value("SELECT concat(xmin, v) FROM vector_entries v")

    assert sweep()["RowsResolved"] == 1
    [memory] = replica.poll().all("memories")
    started = datetime.fromtimestamp(service.ledger.clock()[1] / 1000, UTC)
    assert (memory["memory_id"], memory["end_epoch"]) == (memory_id, EPOCH + 5)
    assert datetime.fromisoformat(memory["expires_at"]) == started + 5 * EPOCH_LENGTH
    assert service.value("SELECT concat(xmin, v) FROM vector_entries v") == relayers_row
    assert service.logs[-2]["RowsResolved"] == 1

    service.chain.requests.clear()
    service.pass_time(hours=23)
    sweep()
    assert service.chain.requests == []
    service.pass_time(hours=2)
    assert sweep()["OwnersChecked"] == 1
    assert replica.poll().ids == []


def test_the_latest_certified_lease_wins_across_pages(service, user):
    [blob_id] = store_on_walrus(user, end_epoch=EPOCH + 1)
    copies = [Blob(blob_id, EPOCH + n % 9) for n in range(120)] + [
        Blob(blob_id, 999, certified=False)
    ]
    service.ledger.add_blobs(user.owner, copies)
    sweep()
    assert (end_epochs(user), service.chain.count("Blobs")) == ([EPOCH + 8], 3)


def test_an_extension_a_long_slip_and_a_lapse_are_each_sent_once(service, user):
    [blob_id] = store_on_walrus(user, end_epoch=EPOCH + 1)
    sweep()
    replica = Replica(user)
    replica.poll()

    def sent_after(**time_passed):
        service.pass_time(**time_passed)
        sweep()
        sent = replica.poll().ids == [blob_id]
        assert user.page()["memories"] == [replica.memories[blob_id]], "a value changed silently"
        return sent

    shift_epoch_start(service, hours=20)
    assert not sent_after(hours=25)
    shift_epoch_start(service, hours=30)
    assert sent_after(hours=25)
    assert sent_after(days=14)
    assert replica.memories[blob_id]["status"] == "expired"
    assert not sent_after(days=2)
    service.ledger.add_blobs(user.owner, [Blob(blob_id, EPOCH + 9)])
    assert sent_after(days=2)
    assert replica.memories[blob_id]["status"] == "active"


def checks_in(service, rounds, **between_rounds):
    checks = []
    for _ in range(rounds):
        service.pass_time(**between_rounds)
        checks.append(sweep()["OwnersChecked"])
    return checks


def renew(user, blob_ids):
    user.service.ledger.add_blobs(user.owner, [Blob(blob_id, EPOCH + 9) for blob_id in blob_ids])


def test_an_owner_near_an_expiry_is_checked_hourly_until_the_renewal_shows(service, user):
    blob_ids = store_on_walrus(user, end_epoch=EPOCH + 1)
    store_on_walrus(service.new_user(), end_epoch=EPOCH + 2)
    sweep()
    assert checks_in(service, 8, minutes=15) == [0, 0, 0, 1] * 2
    renew(user, blob_ids)
    assert checks_in(service, 3, hours=1) == [1, 0, 0]
    assert end_epochs(user) == [EPOCH + 9]


def test_hourly_checks_begin_when_an_expiry_comes_within_two_weeks(service, user):
    store_on_walrus(user, end_epoch=EPOCH + 1)
    shift_epoch_start(service, hours=3.5)
    sweep()
    assert checks_in(service, 6, hours=1) == [0, 0, 0, 1, 1, 1]


def test_hourly_checks_go_on_for_a_day_after_a_lapse(service, user):
    store_on_walrus(user, end_epoch=EPOCH)
    store_on_walrus(user, end_epoch=EPOCH - 1)
    shift_epoch_start(service, hours=-21.5)
    sweep()
    assert {memory["status"] for memory in user.page()["memories"]} == {"expired"}
    assert checks_in(service, 6, hours=1) == [1, 1, 1, 0, 0, 0]


@pytest.mark.parametrize("trouble", ["BlobsMissing", "SweepFailures"])
def test_no_back_off_delays_an_hourly_check_or_is_cancelled_by_it(service, user, trouble):
    store_on_walrus(user, end_epoch=EPOCH + 1)
    user.store(blob_id=new_blob_id())
    sweep()
    if trouble == "SweepFailures":
        service.chain.tamper = lambda answer, name, _: {} if name == "Blobs" else answer
    for _ in range(10):
        service.operate("sweep", everything=True)
    tries = []
    for _ in range(4):
        service.pass_time(minutes=30)
        tries.append(sweep()[trouble])
    assert tries == [0, 1, 0, 1]


def test_agents_memories_and_deleted_ones_bring_no_hourly_checks(service, user):
    store_on_walrus(user)
    [deleted] = store_on_walrus(user, end_epoch=EPOCH + 1)
    sweep()
    user.delete(deleted)
    agent = service.new_key("memory:write", owner=user.owner)
    soon = (datetime.now(UTC) + timedelta(days=3)).isoformat()
    assert agent.post(
        "/v1/remember", {"content": "tea", "path": "p", "expires_at": soon}
    ).is_success
    assert checks_in(service, 3, hours=1) == [1, 0, 0]


def test_an_owner_whom_the_last_release_put_off_for_a_day_is_brought_forward(service, user):
    store_on_walrus(user, end_epoch=EPOCH + 1)
    sweep()
    service.db.execute(
        "UPDATE memory_api.expiry_checks"
        " SET due_at = now() + '24 hours', rank = extract(epoch FROM now() + '24 hours')"
    )
    assert checks_in(service, 2, hours=1) == [1, 1]


def sweep_owner(service, owner, *options):
    return run("sweep", "--owner", owner, *options, "--database-url", service.database_url)


@pytest.mark.parametrize("typed", [str, lambda owner: f" {owner[2:].upper()}\n"])
def test_one_owner_is_checked_on_demand_and_no_other(service, user, typed):
    blob_ids = store_on_walrus(user)
    sweep()
    renew(user, blob_ids)
    store_on_walrus(other := service.new_user())

    assert sweep_owner(service, typed(user.owner)).exit_code == 0
    assert (end_epochs(user), end_epochs(other)) == ([EPOCH + 9], [None])


def test_a_check_on_demand_takes_steps_and_drops_an_older_listing(service, user, monkeypatch):
    service.configure(SWEEP_CHAIN_REQUESTS_PER_SECOND=1)
    monkeypatch.setattr(admin_sweep, "ROUND_SECONDS", 0.9)
    StoppedClock(monkeypatch, admin_sweep, expiry, moves_in_sleep=True)
    blob_ids = store_on_walrus(user, 100)
    assert run_step(database(), "sweep", {"owner": user.owner}).resume
    assert service.value("SELECT count(*) FROM memory_api.listed_blobs") == 50
    renew(user, blob_ids)

    done = service.operate("sweep", owner=user.owner)

    assert (done["OwnersChecked"], done["RowsResolved"]) == (1, 100)
    assert (set(end_epochs(user)), service.chain.count("Blobs")) == ({EPOCH + 9}, 1 + 4)


@pytest.mark.parametrize("failing", ["Clock", "Blobs"])
def test_a_check_on_demand_that_fails_says_so_and_is_left_to_the_schedule(service, user, failing):
    store_on_walrus(user)
    sweep()
    service.chain.tamper = lambda answer, name, _: {} if name == failing else answer
    result = sweep_owner(service, user.owner)
    assert (result.exit_code, "put off" in result.stderr) == (1, True)
    service.chain.tamper = None
    assert checks_in(service, 1, minutes=5) == [1]


def test_a_check_on_demand_that_cannot_be_made_says_why(service, user):
    def refuses(exit_code, words, *arguments):
        result = sweep_owner(service, *arguments)
        return result.exit_code == exit_code and words in result.stderr

    agent = service.new_key("memory:write")
    assert agent.post("/v1/remember", {"content": "tea", "path": "p"}).is_success
    store_on_walrus(user)
    assert refuses(1, f"{agent.owner} has no memories on Walrus", agent.owner)
    assert refuses(1, "has no memories on Walrus", "0x1")
    assert refuses(2, "is not an address", "ana")
    assert refuses(2, "is not an address", "")
    assert refuses(2, "only one of --all and --owner", user.owner, "--all")
    service.configure(SUI_NETWORK="", SUI_GRAPHQL_URL="")
    assert refuses(1, "chain settings are missing", user.owner)
    service.operate("detach")
    assert refuses(1, "attach", user.owner)


def test_a_new_epoch_that_begins_early_expires_its_blobs(service, user):
    store_on_walrus(user, end_epoch=EPOCH + 2)
    sweep()
    service.ledger.advance_epoch(2)
    assert run("sweep", "--all", "--database-url", service.database_url).exit_code == 0
    assert user.page()["memories"][0]["status"] == "expired"


def test_our_values_override_the_relayers_until_the_blob_or_owner_changes(service, user):
    memory_id, leaver = store_on_walrus(user, 2)
    sweep()
    replica = Replica(user)
    replica.poll()
    rewrite = "UPDATE vector_entries SET end_epoch = %s, expires_at = now() + '99 days'"

    for end_epoch, checks in ((EPOCH + 5, 0), (None, 0), (EPOCH + 7, 1), (EPOCH + 7, 0)):
        service.db.execute(rewrite, (end_epoch,))
        assert sweep()["OwnersChecked"] == checks
        assert replica.poll().ids == []

    other = service.new_user()
    user.store(memory_id, blob_id=new_blob_id(), end_epoch=None)
    other.store(leaver, blob_id=leaver)
    assert (end_epochs(user), end_epochs(other)) == ([None], [EPOCH + 7])
    assert service.value("SELECT count(*) FROM memory_api.leases") == 0


def test_a_missing_blob_changes_nothing_and_is_retried_less_and_less(service, user):
    blob_id = new_blob_id()
    user.store(blob_id=blob_id, end_epoch=3)
    looks = []
    for _ in range(12):
        metrics = sweep()
        looks.append(metrics["BlobsMissing"])
        service.pass_time(minutes=5)
    assert looks == [1, 1, 1, 1, 0, 1, 0, 0, 0, 1, 0, 0]
    assert end_epochs(user) == [3]
    assert (metrics["OldestUnresolvedAge"] // 60, metrics["OldestUncheckedAge"]) == (55, 0)

    late = new_blob_id()
    user.store(blob_id=late)
    sweep()
    service.ledger.add_blobs(user.owner, [Blob(late, EPOCH + 2)])
    service.pass_time(minutes=5)
    assert sweep()["RowsResolved"] == 1


@pytest.mark.parametrize("failing", ["Clock", "Blobs"])
def test_a_chain_failure_changes_nothing_and_is_retried_within_minutes(service, user, failing):
    store_on_walrus(user, 60)

    def throttle(answer, name, variables):
        first_page = name == "Blobs" and variables["after"] is None
        return Response("", 429) if name == failing and not first_page else answer

    service.chain.tamper = throttle
    assert sweep()["SweepFailures"] == 1
    assert set(end_epochs(user)) == {None}
    service.chain.tamper = None
    service.pass_time(minutes=5)
    assert sweep()["RowsResolved"] == 60


def test_a_listing_whose_cursor_has_expired_starts_again(service, user):
    store_on_walrus(user, 60)
    service.chain.tamper = lambda answer, _, variables: (
        {"errors": [{"message": "Request is outside consistent range"}]}
        if variables.get("after")
        else answer
    )
    for _ in range(2):
        sweep()
        service.pass_time(minutes=5)
    service.chain.tamper = None
    service.chain.requests.clear()
    assert sweep()["RowsResolved"] == 60
    assert service.chain.requests[1][1]["after"] is None


def test_a_large_owner_finishes_under_throttling_and_backs_off_for_a_lost_blob(
    service, user, monkeypatch
):
    monkeypatch.setattr(expiry, "PAGES_PER_TURN", 2)
    store_on_walrus(user, 400)
    user.store(blob_id=new_blob_id())
    service.chain.tamper = lambda answer, name, _: (
        Response("", 429) if name == "Blobs" and service.chain.count("Blobs") % 3 == 0 else answer
    )
    for _ in range(4):
        sweep()
        service.pass_time(minutes=5)
    assert end_epochs(user).count(None) == 1

    service.chain.tamper = None
    checks = 0
    for _ in range(12):
        checks += sweep()["OwnersChecked"]
        service.pass_time(minutes=5)
    assert checks == 5


def test_a_long_lost_blob_does_not_slow_the_retry_of_a_new_memory(service, user):
    user.store(blob_id=new_blob_id())
    for _ in range(12):
        service.operate("sweep", everything=True)
    store_on_walrus(user)
    service.chain.tamper = lambda answer, name, _: Response("", 429) if name == "Blobs" else answer
    sweep()
    service.chain.tamper = None
    service.pass_time(minutes=5)
    assert sweep()["RowsResolved"] == 1


def test_a_throttling_chain_is_left_alone(service):
    for _ in range(40):
        store_on_walrus(service.new_user())
    service.chain.tamper = lambda answer, name, _: Response("", 429) if name == "Blobs" else answer
    sweep()
    assert service.chain.count("Blobs") <= expiry.MOST_FAILURES_IN_A_ROW + expiry.WORKERS


def test_new_memories_go_first_and_a_huge_owner_takes_turns(service, monkeypatch):
    monkeypatch.setattr(expiry, "WORKERS", 1)
    monkeypatch.setattr(expiry, "PAGES_PER_TURN", 1)
    routine, small, huge = users = [service.new_user() for _ in range(3)]
    store_on_walrus(routine)
    sweep()
    service.pass_time(hours=25)
    store_on_walrus(small)
    store_on_walrus(huge, 120)
    service.chain.requests.clear()

    sweep()
    by_owner = {user.owner: user for user in users}
    order = [by_owner[variables["owner"]] for _, variables in service.chain.requests[1:]]
    assert order == [huge, small, routine, huge, huge]


def test_an_owner_too_large_for_one_run_is_finished_by_later_ones_within_the_budget(
    service, user, monkeypatch
):
    StoppedClock(monkeypatch, rounds, expiry, moves_in_sleep=True)
    service.configure(SWEEP_CHAIN_REQUESTS_PER_SECOND=5)
    store_on_walrus(user, 400)
    runs = 0
    while None in end_epochs(user):
        before = service.chain.count("Blobs")
        rounds.maintain(database(), 0.9)
        assert service.chain.count("Blobs") - before <= 5
        runs += 1
        assert runs < 50
    assert (runs > 1, service.chain.count("Blobs")) == (True, 8)


def test_a_slow_chain_cannot_hold_the_function_past_its_deadline(service, user, monkeypatch):
    StoppedClock(monkeypatch, rounds, expiry, client)
    store_on_walrus(user)
    service.chain.delay = 8
    with counting_waits() as waits:
        assert sweep(seconds=1)["SweepFailures"] == 1
    assert 1 < waits.seconds < 3


def test_overlapping_runs_list_each_owner_once_and_send_each_memory_once(service):
    users = [service.new_user() for _ in range(20)]
    for user in users:
        store_on_walrus(user, 3)
    service.chain.delay = 0.05
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(sweep, (290, 290)))
    assert (sum(r["RowsResolved"] for r in results), service.chain.count("Blobs")) == (60, 20)
    assert service.operate("verify")["examples"] == []


def test_a_killed_runs_owner_is_taken_over_and_the_old_turn_can_write_nothing(service, user):
    [blob_id] = store_on_walrus(user)
    service.publish()
    service.value("SELECT routines.queue_expiry_checks()")
    [(owner_id, _, turn, *_)] = service.db.execute("SELECT * FROM routines.claim_expiry_check()")
    assert sweep()["OwnersChecked"] == 0
    service.pass_time(minutes=5)
    assert sweep()["RowsResolved"] == 1

    service.db.execute(
        "CALL routines.save_listing(%s, %s, %s, '{999}', NULL)", (owner_id, turn, [blob_id])
    )
    service.operate("sweep", everything=True)
    assert end_epochs(user) == [EPOCH + 5]


def test_owners_that_are_no_address_and_absurd_epochs_do_no_harm(service, user):
    service.db.execute("INSERT INTO vector_entries (id, owner, blob_id) VALUES ('x', 'bench', 'b')")
    store_on_walrus(user, end_epoch=2**32 - 1)
    assert sweep()["SweepFailures"] == 0
    assert user.page()["memories"][0]["expires_at"] == "9999-12-31T23:59:59Z"


def test_blob_ids_are_little_endian(service, user):
    def numbered(answer, *_):
        answer["data"]["address"]["objects"]["nodes"][0]["contents"]["json"]["blob_id"] = "256"
        return answer

    store_on_walrus(user)
    service.chain.tamper = numbered
    page = walrus.read_blobs(chain(), user.owner, None, time.monotonic() + 10)
    assert list(page.end_epochs) == ["AAEAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"]


def test_the_clock_is_the_field_of_the_staking_objects_version(service):
    def clock_with(epoch_state):
        def upgraded(answer, *_):
            nodes = answer["data"]["object"]["dynamicFields"]["nodes"]
            nodes[0]["value"]["json"]["epoch_state"] = epoch_state
            nodes.insert(0, {"name": {"json": "bWlncmF0aW9u"}, "value": {"json": {"epoch": 1}}})
            return answer

        service.chain.tamper = upgraded
        return walrus.read_clock(chain(), time.monotonic() + 10)

    assert clock_with({"@variant": "NextParamsSelected", "pos0": "1234"}) == (
        EPOCH,
        1234,
        1_209_600_000,
    )
    syncing = clock_with({"@variant": "EpochChangeSync", "pos0": 667})
    assert syncing.started_ms / 1000 == pytest.approx(time.time(), abs=30)
    with pytest.raises(ChainUnavailable):
        clock_with({"@variant": "SomethingNew"})
