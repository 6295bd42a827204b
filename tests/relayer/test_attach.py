"""attach, verify and detach, on a database that a relayer is using."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from memory_api.admin import attach, run_step
from memory_api.db import locks
from memory_api.db.connection import database
from tests.support.command import run
from tests.support.service import Replica

FORGET = """
    WITH gone AS (DELETE FROM vector_entries WHERE id = %s RETURNING *)
    INSERT INTO memory_tombstones SELECT id, owner, namespace, blob_id, %s FROM gone
    ON CONFLICT (memory_id) DO UPDATE SET deleted_at = excluded.deleted_at
"""
SHAPE = """
    SELECT ARRAY(SELECT tgname::text FROM pg_trigger WHERE tgrelid = c.oid),
           ARRAY(SELECT indexrelid FROM pg_index WHERE indrelid = c.oid ORDER BY 1),
           relacl, reloptions, relnatts,
           (SELECT md5(string_agg(concat(v.xmin, v), '' ORDER BY id)) FROM vector_entries v)
    FROM pg_class c WHERE relname IN ('vector_entries', 'memory_tombstones') ORDER BY relname
"""


def days_ago(days):
    return datetime.now(UTC).replace(microsecond=0) - timedelta(days=days)


def command(service, *words):
    return run(*words, "--database-url", service.database_url)


def test_rows_and_tombstones_are_copied_with_their_original_times(service, user):
    old, deleted_at = days_ago(400), days_ago(3)
    for memory_id in ("b", "a", "B"):
        user.store(memory_id, updated_at=old, blob_size_bytes=2)
    user.store("from the future", updated_at="infinity", namespace="other")
    for memory_id, when in (("deleted", deleted_at), ("long gone", days_ago(31)), ("back", old)):
        service.db.execute(FORGET, (user.store(memory_id, namespace="emptied"), when))
    user.store("back", updated_at=days_ago(1))

    result = command(service, "attach")
    assert (result.exit_code, result.stdout) == (0, "Attached. Memories: 5. Owners: 1.\n")
    walk = user.walk(limit=1)
    assert walk.ids == ["B", "a", "b", "back", "from the future"]
    assert datetime.fromisoformat(walk.all("memories")[0]["updated_at"]) == old
    [tombstone] = walk.all("deleted")
    assert (tombstone["memory_id"], datetime.fromisoformat(tombstone["deleted_at"])) == (
        "deleted",
        deleted_at,
    )
    listed = [(n["name"], n["memory_count"]) for n in user.walk("namespaces").all("namespaces")]
    assert listed == [("emptied", 0), ("default", 4), ("other", 1)]

    user.store("new")
    assert user.walk(after=walk.cursor).ids == ["new"]
    assert command(service, "attach").exit_code == 0
    assert command(service, "verify").exit_code == 0


def test_what_is_missing_is_named_and_nothing_is_changed(service):
    service.db.execute(
        "ALTER TABLE vector_entries DROP importance, ALTER end_epoch TYPE text,"
        " ALTER owner DROP NOT NULL, DROP CONSTRAINT vector_entries_pkey;"
        "ALTER TABLE memory_tombstones RENAME memory_id TO id"
    )
    result = command(service, "attach")
    assert result.exit_code == 1
    for problem in (
        "public.vector_entries has no column importance (double precision)",
        "public.vector_entries.end_epoch is text, and must be bigint or integer",
        "public.vector_entries.owner must be NOT NULL",
        "public.vector_entries needs an index that begins with (id)",
        "public.memory_tombstones has no column memory_id (text)",
    ):
        assert problem in result.stderr
    assert service.value("SELECT to_regnamespace('memory_api')") is None


def test_tables_in_another_schema_are_attached_by_name(service, user):
    user.store("m")
    service.db.execute(
        'CREATE SCHEMA "Re layer"; ALTER TABLE vector_entries SET SCHEMA "Re layer";'
        "DROP TABLE memory_tombstones"
    )
    assert "there is no table vector_entries" in command(service, "attach").stderr
    for _ in range(2):
        result = command(service, "attach", "--schema", "Re layer")
        assert (result.exit_code, "no table memory_tombstones" in result.stderr) == (0, True)
    assert user.walk().ids == ["m"]
    assert command(service, "detach").stdout == 'Detached from "Re layer".vector_entries.\n'


def test_commands_explain_a_bad_target_without_quoting_its_password(service, tmp_path):
    assert "memory-api migrate" in command(service, "verify").stderr
    assert "memory-api dev" in run("verify", "--state-dir", tmp_path).stderr
    for url in ("mysql://u:hunter2@h/db", service.database_url.replace(":pw@", ":hunter2@")):
        result = run("migrate", "--database-url", url)
        assert (result.exit_code, "hunter2" in result.output) == (1, False)


def test_a_long_transaction_makes_attach_give_up_without_stalling_writers(
    service, user, monkeypatch
):
    monkeypatch.setattr(locks, "ATTEMPTS", 2)
    monkeypatch.setattr(locks, "PAUSE_SECONDS", 0.05)
    long = service.writer()
    user.store("held", long)
    service.db.execute("SET lock_timeout = '3s'")
    with ThreadPoolExecutor(1) as pool:
        attempt = pool.submit(command, service, "attach")
        while not attempt.done():
            user.store()
            time.sleep(0.02)
    assert f"oldest first: process {long.info.backend_pid}" in attempt.result().stderr

    long.commit()
    service.operate("attach")
    Replica(user).assert_current()


def test_an_interrupted_copy_is_never_served_and_goes_on_where_it_stopped(
    service, user, small_steps
):
    for number in range(6):
        user.store(f"m{number}", updated_at=days_ago(9 - number))
    assert run_step(database(), "attach", {}).done == 2
    for response in (user.get(), user.get(user.path("namespaces")), user.post("/api/stats", {})):
        assert (response.status_code, response.headers["retry-after"]) == (503, "5")

    user.delete("m0")
    service.db.execute(FORGET, ("m4", days_ago(0)))
    user.store("m5", updated_at=days_ago(100), blob_size_bytes=7)
    assert run_step(database(), "attach", {}).done == 4
    service.operate("attach")

    replica = Replica(user)
    assert sorted(replica.poll().deleted_ids) == ["m0", "m4"]
    assert replica.rows() == user.rows()


def test_a_copy_that_was_abandoned_is_not_served_either(service, user, small_steps):
    user.store_many(6)
    run_step(database(), "attach", {})
    service.operate("detach")
    assert user.get().status_code == 503
    assert "Run `memory-api attach`" in command(service, "verify").stderr

    agent = service.new_key("memory:read", "memory:write")
    agent.post("/v1/remember", {"content": "tea", "path": "p"})
    assert len(agent.get(f"/v1/owners/{agent.owner}/memories").json()["memories"]) == 1
    service.operate("attach")
    Replica(user).assert_current()


def test_a_batch_does_not_revive_a_row_that_was_deleted_while_it_waited(service, user, small_steps):
    for number in range(4):
        user.store(f"m{number}", updated_at=days_ago(9 - number))
    resume = run_step(database(), "attach", {}).resume
    deleter = service.writer()
    deleter.execute("SELECT FROM memory_api.owners FOR UPDATE")
    user.delete("m2", deleter)
    threading.Timer(0.5, deleter.commit).start()
    service.operate("attach", **resume)
    assert user.walk().ids == ["m0", "m1", "m3"]


def test_writers_keep_writing_through_an_attach(service, small_steps):
    users = [service.new_user() for _ in range(3)]
    for number in range(120):
        users[number % 3].store(str(number))
    stop = threading.Event()

    def write(seed):
        chance, db = random.Random(seed), service.writer(autocommit=True)
        while not stop.wait(0.002):
            user, memory_id = chance.choice(users), str(chance.randrange(150))
            if chance.random() < 0.3:
                db.execute(FORGET, (memory_id, days_ago(0)))
            else:
                user.store(memory_id, db, namespace=chance.choice("ab"))

    with ThreadPoolExecutor(2) as pool:
        writers = [pool.submit(write, seed) for seed in range(2)]
        try:
            service.operate("attach")
        finally:
            stop.set()
        for writer in writers:
            writer.result()
    for user in users:
        Replica(user).assert_current()
    assert service.operate("verify")["examples"] == []


def test_detach_leaves_the_tables_as_found_and_a_second_attach_catches_cursors_up(service, user):
    for memory_id in ("same", "changed", "deleted"):
        user.store(memory_id, updated_at=days_ago(5))
    found = service.db.execute(SHAPE).fetchall()
    service.operate("attach")
    replica = Replica(user)
    replica.poll()
    namespaces = user.walk("namespaces").cursor

    assert command(service, "detach").exit_code == 0
    assert service.db.execute(SHAPE).fetchall() == found
    user.store("changed", blob_size_bytes=1, updated_at=days_ago(50))
    user.store("backdated", updated_at=days_ago(50))
    user.delete("deleted")
    service.operate("sweep")
    assert user.get().status_code == 503

    service.operate("attach")
    walk = replica.poll()
    assert (sorted(walk.ids), walk.deleted_ids) == (["backdated", "changed"], ["deleted"])
    assert user.page("namespaces", namespaces)["namespaces"][0]["storage_used"] == 1


def test_a_client_that_started_before_the_first_attach_gets_everything(service, user):
    service.operate("migrate")
    replica = Replica(user, cursor=user.page(start="now")["next_cursor"])
    user.store(updated_at=days_ago(50))
    service.db.execute(FORGET, (user.store(), days_ago(29)))
    assert "Run `memory-api attach`" in command(service, "verify").stderr
    service.operate("attach")
    service.pass_time(days=2)
    assert service.operate("sweep")["TombstonesPurged"] == 1
    replica.assert_current()


def test_an_attach_that_stalls_does_not_keep_the_relayers_table_locked(service, user, monkeypatch):
    install = attach._install

    def install_and_stall(*arguments):
        install(*arguments)
        service.db.execute("SET lock_timeout = '20s'")
        user.store("written during the stall")

    monkeypatch.setattr(attach, "_install", install_and_stall)
    assert command(service, "attach").exit_code == 1
    assert list(user.rows()) == ["written during the stall"]


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM memory_api.feed WHERE memory_id = 'a'",
        "UPDATE memory_api.feed SET rendered = replace(rendered, '\"blob\"', '\"other\"')",
        "UPDATE memory_api.namespaces SET memory_count = 7",
        "DELETE FROM memory_api.namespaces",
        "DELETE FROM vector_entries WHERE id = 'a'",
        "UPDATE vector_entries SET blob_size_bytes = 5, namespace = 'n'",
        "UPDATE vector_entries SET owner = 'newcomer' WHERE id = 'a'",
    ],
)
def test_verify_finds_damage_and_repair_publishes_the_correction(service, user, damage):
    user.store("a")
    user.store("b")
    service.operate("attach")
    service.db.execute(f"{damage}; DELETE FROM memory_api.outbox")
    replica = Replica(user)
    replica.poll()
    namespaces = user.walk("namespaces")

    found = command(service, "verify")
    assert (found.exit_code, user.owner in found.stdout) == (1, True)
    assert command(service, "verify", "--repair").exit_code == 0
    assert command(service, "verify").exit_code == 0
    replica.assert_current()
    synced = namespaces.all("namespaces") + user.walk("namespaces", namespaces.cursor).all(
        "namespaces"
    )
    assert sum({n["name"]: n["memory_count"] for n in synced}.values()) == len(user.rows())


def test_verify_notices_disabled_triggers_and_attach_restores_them(service, user):
    service.operate("attach")
    service.db.execute("ALTER TABLE vector_entries DISABLE TRIGGER memory_api_insert")
    user.store()
    assert "Run `memory-api attach`" in command(service, "verify", "--repair").stderr
    service.operate("attach")
    user.store()
    Replica(user).assert_current()


def test_the_copy_gives_way_to_a_relayer_migration(service, user, small_steps):
    for _ in range(4):
        service.db.execute(FORGET, (user.store(), days_ago(1)))
    step = run_step(database(), "attach", {})
    assert step.activity == "Copying relayer tombstones"
    migration = service.writer()
    migration.execute("ALTER TABLE vector_entries ADD extra int")
    with ThreadPoolExecutor(1) as pool:
        copy = pool.submit(service.operate, "attach", **step.resume)
        # Past deadlock_timeout, after which PostgreSQL would choose the migration as the victim.
        time.sleep(1.2)
        migration.execute("ALTER TABLE memory_tombstones ADD extra int")
        migration.commit()
        copy.result()
    assert len(user.walk().deleted_ids) == 4
