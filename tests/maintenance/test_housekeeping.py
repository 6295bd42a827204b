"""Maintenance that needs no chain."""

from datetime import UTC, datetime, timedelta

import pytest

from memory_api_cli.local.servers import free_port
from memory_api_cli.server.application import LambdaContext, handler_of
from tests.support.command import run
from tests.support.service import Replica


def test_tombstones_go_after_30_days_in_batches_even_with_the_chain_down(service, user):
    user.store_many(4500)
    user.store("recent")
    service.publish()
    service.db.execute("DELETE FROM vector_entries WHERE id <> 'recent'")
    service.publish()
    service.pass_time(days=2)
    user.delete("recent")
    user.store("live")
    service.chain.fail()

    service.pass_time(days=27, hours=23)
    assert service.operate("sweep")["TombstonesPurged"] == 0
    service.pass_time(hours=2)
    result = run("sweep", "--database-url", service.database_url)
    assert (result.exit_code, result.stdout.split()[:2]) == (1, ["TombstonesPurged", "4,500"])
    service.chain.tamper = None
    walk = user.walk()
    assert (walk.ids, walk.deleted_ids) == (["live"], ["recent"])


def test_a_memory_that_lapses_is_sent_again_once(service, user):
    user.store("m", expires_at=datetime.now(UTC) + timedelta(hours=1))
    replica = Replica(user)
    replica.poll()
    service.pass_time(hours=2)
    service.operate("sweep")
    assert [memory["status"] for memory in replica.poll().all("memories")] == ["expired"]
    service.operate("sweep")
    assert replica.poll().ids == []


def test_a_backlog_that_no_one_reads_is_published(service, user):
    user.store_many(5100)
    assert service.operate("sweep")["BacklogPublished"] == 5100
    assert service.value("SELECT memory_count FROM memory_api.namespaces") == 5100


def test_an_owner_who_cannot_be_published_holds_up_no_other(service, user):
    locked, failing = service.new_user(), service.new_user()
    locked.store()
    service.publish()
    for each in (locked, failing, user):
        each.store(each.owner)
    service.db.execute(f"ALTER TABLE memory_api.feed ADD CHECK (memory_id <> '{failing.owner}')")
    service.writer().execute("SELECT routines.lock_owner(%s)", (locked.owner,))
    service.configure(SUI_NETWORK="", SUI_GRAPHQL_URL="")

    done = service.operate("sweep")
    assert (done["BacklogPublished"], done["SweepFailures"]) == (1, 2)


def test_a_round_that_cannot_run_fails_loudly_and_quotes_nothing(service):
    service.configure(DATABASE_URL=f"postgresql://u:hunter2@127.0.0.1:{free_port()}/db")
    with pytest.raises(RuntimeError, match="maintenance failed"):
        handler_of("maintenance")({}, LambdaContext("maintenance"))
    assert (service.logs[-1]["SweepFailures"], "hunter2" in str(service.logs)) == (1, False)
