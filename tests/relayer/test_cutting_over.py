"""What docs/attach.md says of a relayer's schema, its dumps and its expiry dates."""

import os
import subprocess
from datetime import datetime, timedelta

import psycopg

from memory_api.admin import run_step
from memory_api.db.connection import database
from memory_api_cli.local import servers
from memory_api_cli.local.ledger import FIRST_EPOCH, Blob
from memory_api_common import base64url
from tests.support.command import run
from tests.support.service import Replica

BACK_TO_MIGRATION_019 = """
    DROP TABLE memory_tombstones; ALTER TABLE vector_entries DROP metadata_synced_at
"""


def command(service, *words):
    return run(*words, "--database-url", service.database_url)


def postgres_tool(name, *arguments):
    program = servers.postgres_folder() / name
    return subprocess.run([program, *arguments], capture_output=True, text=True, check=False)


def test_the_oldest_schema_is_served_and_can_be_upgraded_while_attached(service, user):
    service.db.execute(BACK_TO_MIGRATION_019)
    for memory_id in ("kept", "deleted"):
        user.store(memory_id)
    assert command(service, "attach").exit_code == 0
    replica = Replica(user)
    replica.poll()
    user.delete("deleted")
    assert replica.poll().deleted_ids == ["deleted"]

    service.db.execute("ALTER TABLE vector_entries ADD metadata_synced_at timestamptz")
    user.store("new")
    replica.assert_current()
    assert command(service, "verify").exit_code == 0


def test_the_schema_before_it_is_refused_with_the_migration_that_it_needs(service):
    service.db.execute(BACK_TO_MIGRATION_019)
    service.db.execute("ALTER TABLE vector_entries ALTER updated_at DROP NOT NULL")
    result = command(service, "attach")
    assert (result.exit_code, "its migrations up to 019" in result.stderr) == (1, True)


def test_a_dump_of_the_relayers_schema_alone_restores_only_after_a_detach(
    service, user, new_database, tmp_path
):
    def dump_and_restore():
        archive = tmp_path / "dump"
        postgres_tool("pg_dump", "-Fc", "-n", "public", "-f", archive, service.database_url)
        elsewhere = new_database("template0")
        return postgres_tool("pg_restore", "-1", "-c", "--if-exists", "-d", elsewhere, archive)

    user.store()
    service.operate("attach")
    failed = dump_and_restore()
    assert (failed.returncode, '"memory_api" does not exist' in failed.stderr) == (1, True)
    service.operate("detach")
    assert dump_and_restore().returncode == 0


def test_the_first_sweep_sends_again_only_the_dates_that_were_over_a_day_out(service, user):
    def dates():
        return {
            name: datetime.fromisoformat(m["expires_at"]) for name, m in replica.memories.items()
        }

    def store(name, expires_at=None):
        blob_id = base64url.encode(os.urandom(32))
        service.ledger.add_blobs(user.owner, [Blob(blob_id, FIRST_EPOCH + 5)])
        user.store(name, blob_id=blob_id, end_epoch=FIRST_EPOCH + 5, expires_at=expires_at)

    service.configure(SWEEP_CHAIN_REQUESTS_PER_SECOND=10_000)
    store("unknown")
    service.operate("attach")
    service.operate("sweep")
    replica = Replica(user)
    replica.poll()
    true_date = dates()["unknown"]
    store("late", true_date + timedelta(days=9))
    store("close", true_date + timedelta(hours=9))
    replica.poll()

    service.operate("sweep")
    assert (replica.poll().ids, dates()["late"]) == (["late"], true_date)
    service.pass_time(hours=25)
    assert service.operate("sweep")["OwnersChecked"] == 1
    assert replica.poll().ids == []


def test_a_table_that_logical_replication_fills_is_not_taken_to_be_followed(
    service, user, new_database
):
    user.store()
    service.operate("attach")
    primary = new_database()
    with psycopg.connect(primary) as connection:
        connection.execute("CREATE PUBLICATION memories FOR TABLE vector_entries")
    service.db.execute(
        f"CREATE SUBSCRIPTION copy CONNECTION '{primary}' PUBLICATION memories"
        " WITH (enabled = false, create_slot = false, slot_name = NONE)"
    )
    try:
        assert service.operate("sweep")["FeedBroken"] == 1
        assert (user.get().status_code, service.refusal) == (503, "relayer_table_subscribed")
        assert "logical replication fills" in command(service, "attach").stderr
    finally:
        service.db.execute("DROP SUBSCRIPTION copy")
    service.operate("attach")
    Replica(user).assert_current()


def test_a_sweep_that_skips_the_relayers_expiries_says_why(service, user, small_steps):
    def said():
        result = command(service, "sweep")
        return result.exit_code, result.stderr.partition("not looked up, because ")[2][:15]

    user.store_many(6)
    service.configure(SUI_NETWORK="", SUI_GRAPHQL_URL="")
    run_step(database(), "attach", {})
    assert said() == (1, "the copy is unf")
    service.operate("attach")
    assert said() == (1, "chain settings ")
    service.operate("detach", for_good=True)
    assert said() == (0, "")
