"""The feed stops following the relayer's table: it says so, and is mended."""

from datetime import timedelta

import pytest

from memory_api.admin import run_step
from memory_api.admin.step import OperatorError
from memory_api.db.connection import database
from memory_api_cli.server.application import LambdaContext, handler_of
from tests.support.command import run
from tests.support.databases import postgres_tool
from tests.support.service import Replica

SWAP = """
    CREATE TABLE new_entries (LIKE vector_entries INCLUDING ALL);
    INSERT INTO new_entries SELECT * FROM vector_entries;
    ALTER TABLE vector_entries RENAME TO old_entries;
    ALTER TABLE new_entries RENAME TO vector_entries
"""
# The fault, what causes it, and how the relayer's operator puts it right. None: with `attach`.
FAULTS = {
    "swapped": ("relayer_triggers_missing", SWAP, None),
    "disabled": (
        "relayer_triggers_missing",
        "ALTER TABLE vector_entries DISABLE TRIGGER USER",
        None,
    ),
    "disabled for a time": (
        "relayer_triggers_missing",
        "ALTER TABLE vector_entries DISABLE TRIGGER USER",
        "ALTER TABLE vector_entries ENABLE TRIGGER USER",
    ),
    "table missing": (
        "relayer_table_missing",
        "ALTER TABLE vector_entries RENAME TO away",
        "ALTER TABLE away RENAME TO vector_entries",
    ),
    "owner renamed": (
        "relayer_column_missing",
        "ALTER TABLE vector_entries RENAME owner TO other",
        "ALTER TABLE vector_entries RENAME other TO owner",
    ),
    "column of another type": (
        "relayer_column_missing",
        "ALTER TABLE vector_entries ALTER importance TYPE text",
        "ALTER TABLE vector_entries DROP importance, ADD importance real",
    ),
    "time with no zone": (
        "relayer_column_missing",
        "ALTER TABLE vector_entries ALTER expires_at TYPE timestamp",
        "ALTER TABLE vector_entries ALTER expires_at TYPE timestamptz",
    ),
    "column dropped": (
        "relayer_column_missing",
        "ALTER TABLE vector_entries DROP importance",
        "ALTER TABLE vector_entries ADD importance real",
    ),
}


def maintenance_round():
    return handler_of("maintenance")({}, LambdaContext("maintenance"))


def command(service, *words):
    return run(*words, "--database-url", service.database_url)


def remembered_and_read(agent):
    memory_id = agent.post("/v1/remember", {"content": "tea", "path": "p"}).json()["id"]
    response = agent.get(f"/v1/owners/{agent.owner}/memories")
    return response.is_success and memory_id in response.text


def assert_reported(service, user, fault):
    assert maintenance_round()["FeedBroken"] == 1
    assert "is not following the relayer's table" in service.logs[-2]["message"]
    for send in (
        user.get,
        lambda: user.get(user.path("namespaces")),
        lambda: user.post("/api/stats", {}),
    ):
        response = send()
        assert (response.status_code, service.refusal) == (503, fault)
        assert response.headers["retry-after"]
        assert "memory-api" not in response.text
        assert "relayer" not in response.text
    health = service.get("/health")
    assert (health.status_code, health.json()["checks"]["feed"]) == (503, "down")
    for words in (["sweep"], ["check"], ["verify"], ["verify", "--repair"]):
        result = command(service, *words)
        assert (result.exit_code, "`memory-api attach" in result.output) == (1, True), words


def assert_attach_mends(service, replica):
    assert command(service, "attach").exit_code == 0
    assert_mended(service, replica)


def assert_mended(service, replica):
    replica.assert_current()
    replica.user.store()
    replica.assert_current()
    assert (maintenance_round()["FeedBroken"], service.get("/health").status_code) == (0, 200)
    assert command(service, "verify").exit_code == 0


@pytest.fixture
def replica(service, user):
    for memory_id in ("same", "changed", "deleted"):
        user.store(memory_id)
    service.operate("attach")
    replica = Replica(user)
    replica.poll()
    return replica


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_reported_everywhere_and_is_mended(service, user, replica, name):
    fault, cause, undo = FAULTS[name]
    agent = service.new_key("memory:read", "memory:write")
    service.db.execute(cause)

    assert remembered_and_read(agent)
    assert_reported(service, user, fault)
    assert remembered_and_read(agent)

    service.db.execute(undo or "")
    user.store("changed", blob_size_bytes=9)
    user.delete("deleted")
    maintenance_round()
    if undo:
        assert_mended(service, replica)
    else:
        assert user.get().status_code == 503
        assert_attach_mends(service, replica)
    watched = "SELECT count(DISTINCT tgrelid) FROM pg_trigger WHERE tgname = 'memory_api_insert'"
    assert service.value(watched) == 2, "the relayer's table and the agents'"


@pytest.mark.parametrize("backed_up", ["before attach", "after attach"])
def test_restoring_the_relayers_table_is_noticed(service, user, tmp_path, backed_up):
    user.store("in the backup")
    if backed_up == "after attach":
        service.operate("attach")
    backup = tmp_path / "backup"
    postgres_tool("pg_dump", "-Fc", "-t", "vector_entries", "-f", backup, service.database_url)
    service.operate("attach")
    user.store("since the backup")
    replica = Replica(user)
    replica.poll()

    postgres_tool("pg_restore", "--clean", "-d", service.database_url, backup)
    if backed_up == "before attach":
        assert_reported(service, user, "relayer_triggers_missing")
        assert_attach_mends(service, replica)
    else:
        service.pass_time(seconds=1)
        assert_mended(service, replica)


def test_restoring_the_whole_database_is_no_fault(service, user, replica, new_database, tmp_path):
    user.store("unpublished")
    restored = new_database("template0")
    postgres_tool("pg_dump", "-Fc", "-f", tmp_path / "backup", service.database_url)
    postgres_tool("pg_restore", "-d", restored, tmp_path / "backup")
    service.configure(DATABASE_URL=restored)
    assert maintenance_round()["FeedBroken"] == 0
    replica.assert_current()


def test_restoring_the_whole_database_from_before_attach_is_noticed(service, user, tmp_path):
    user.store("in the backup")
    service.operate("migrate")
    postgres_tool("pg_dump", "-Fc", "-f", tmp_path / "backup", service.database_url)
    service.operate("attach")
    postgres_tool("pg_restore", "--clean", "-d", service.database_url, tmp_path / "backup")
    assert_reported(service, user, "relayer_not_attached")
    assert_attach_mends(service, Replica(user))


def test_detach_says_that_a_table_is_not_to_be_followed(service):
    service.operate("migrate")
    assert maintenance_round()["FeedBroken"] == 1
    for options in ([], [], ["--for-good", "--yes"]):
        assert command(service, "detach", *options).output == "No table was attached.\n"
        assert maintenance_round()["FeedBroken"] == 0


def test_attach_mends_the_table_that_was_followed_and_not_one_on_the_path(service, user):
    user.store("m")
    service.db.execute(
        'CREATE SCHEMA "Re layer"; ALTER TABLE vector_entries SET SCHEMA "Re layer";'
        'CREATE TABLE vector_entries (LIKE "Re layer".vector_entries INCLUDING ALL)'
    )
    service.operate("attach", schema="Re layer")
    service.db.execute('ALTER TABLE "Re layer".vector_entries DISABLE TRIGGER USER')
    service.operate("attach")
    assert (user.walk().ids, maintenance_round()["FeedBroken"]) == (["m"], 0)


def test_an_owner_whose_first_rows_were_still_in_the_outbox_is_refused(service, replica):
    newcomer = service.new_user()
    newcomer.store()
    service.db.execute("ALTER TABLE vector_entries RENAME TO away")
    maintenance_round()
    assert (newcomer.get().status_code, service.refusal) == (503, "relayer_table_missing")


def test_agents_lapses_are_published_while_the_relayers_table_is_locked(service, replica):
    agent = service.new_key("memory:read", "memory:write")
    expiry = service.now() + timedelta(hours=1)
    agent.post("/v1/remember", {"content": "tea", "path": "p", "expires_at": expiry.isoformat()})
    service.publish()
    service.pass_time(hours=2)
    service.configure(SUI_NETWORK="", SUI_GRAPHQL_URL="")
    service.writer().execute("LOCK vector_entries")
    assert maintenance_round()["LapsesPublished"] == 1


def test_resync_does_not_call_a_frozen_feed_well(service, replica):
    service.db.execute(SWAP)
    result = command(service, "resync")
    assert (result.exit_code, "Run `memory-api attach`" in result.stderr) == (1, True)


def test_attach_mends_a_swap_that_no_one_has_noticed_yet(service, user, replica):
    service.db.execute(SWAP)
    user.delete("deleted")
    assert_attach_mends(service, replica)


def test_an_owner_whose_first_rows_came_unseen_is_refused_too(service, replica):
    newcomer, stranger = service.new_user(), service.new_user()
    agent = service.new_key("memory:read", "memory:write", owner=newcomer.owner)
    service.db.execute(SWAP)
    maintenance_round()
    assert remembered_and_read(agent)
    newcomer.store()
    assert (newcomer.get().status_code, stranger.get().status_code) == (503, 200)


@pytest.mark.parametrize("name", ["owner renamed", "column of another type", "column dropped"])
def test_a_write_to_a_changed_table_is_reported_before_any_round(service, user, replica, name):
    _, cause, undo = FAULTS[name]
    service.db.execute(cause)
    service.db.execute("UPDATE vector_entries SET blob_id = 'other'")
    assert (user.get().status_code, service.refusal) == (503, "relayer_column_missing")
    service.db.execute(undo)
    assert_attach_mends(service, replica)


def test_agents_feeds_work_while_the_relayers_table_is_copied(service, user, small_steps):
    user.store_many(5)
    assert run_step(database(), "attach", {}).resume
    assert remembered_and_read(service.new_key("memory:read", "memory:write"))
    assert (user.get().status_code, service.refusal) == (503, "attach_unfinished")


def test_agents_feeds_work_while_the_relayers_table_is_locked(service, replica):
    agent = service.new_key("memory:read", "memory:write")
    migration = service.writer()
    migration.execute("LOCK vector_entries")
    service.pass_time(seconds=1)
    assert remembered_and_read(agent)


def test_an_agents_cursor_from_during_a_copy_still_gets_older_relayer_rows(
    service, user, small_steps
):
    for number in range(4):
        service.db.execute(
            "INSERT INTO vector_entries (id, owner, blob_id) VALUES (%s, '0', 'b')", (number,)
        )
    run_step(database(), "attach", {})
    assert remembered_and_read(service.new_key("memory:read", "memory:write", owner=user.owner))
    cursor = user.walk().cursor
    user.store("backdated", updated_at="2020-01-01")
    service.operate("attach")
    assert user.walk(after=cursor).ids == ["backdated"]


def test_a_fault_during_a_copy_starts_it_again(service, user, small_steps):
    for number in range(6):
        user.store(f"m{number}")
    run_step(database(), "attach", {})
    service.db.execute(SWAP)
    user.delete("m0")
    assert_attach_mends(service, Replica(user))


def test_detach_publishes_what_was_committed_before_it(service, user, replica):
    user.delete("deleted")
    service.operate("detach")
    assert service.value("SELECT memory_id FROM memory_api.feed WHERE deleted") == "deleted"


def test_a_detached_feed_is_refused_at_once_and_reported_until_attach(service, user, replica):
    agent, newcomer = service.new_key("memory:read", "memory:write"), service.new_user()
    for _ in range(2):
        assert "--for-good" in command(service, "detach").stderr
    user.delete("deleted")
    newcomer.store()

    for route in ("memories/deleted", "browse", "summary"):
        assert (user.get(user.path(route)).status_code, service.refusal) == (
            503,
            "relayer_detached",
        )
    assert newcomer.get().status_code == 503
    assert remembered_and_read(agent)
    assert_reported(service, user, "relayer_detached")
    assert_attach_mends(service, replica)


@pytest.mark.parametrize("before", ["attached", "detached", "interrupted", "table dropped"])
def test_detaching_for_good_leaves_only_agents_memories_and_no_alarm(
    service, user, replica, small_steps, before
):
    assert remembered_and_read(service.new_key("memory:read", "memory:write", owner=user.owner))
    [agents_memory] = replica.poll().ids
    if before == "interrupted":
        assert run_step(database(), "detach", {"for_good": True}).resume
        assert user.get().status_code == 503
    if before != "attached":
        service.operate("detach")
        assert maintenance_round()["FeedBroken"] == 1
    if before == "table dropped":
        service.db.execute("DROP TABLE vector_entries")

    assert "no longer served" in command(service, "detach", "--for-good", "--yes").stdout
    replica.poll()
    assert (list(replica.memories), user.page("summary")["memory_count"]) == ([agents_memory], 1)
    service.operate("detach")
    assert (maintenance_round()["FeedBroken"], service.get("/health").status_code) == (0, 200)
    assert command(service, "verify").exit_code == 0
    if before != "table dropped":
        service.operate("attach")
        assert sorted(replica.poll().ids) == ["changed", "deleted", "same"]


@pytest.mark.parametrize(("typed", "kept"), [("", 3), ("n\n", 3), ("y\n", 0)])
def test_detaching_for_good_asks_first(service, replica, typed, kept):
    result = run("detach", "--for-good", "--database-url", service.database_url, typed=typed)
    assert "will delete its copy" in result.stderr
    replica.poll()
    assert (result.exit_code, len(replica.memories)) == (int(kept > 0), kept)


def test_an_attach_and_a_detach_for_good_do_not_finish_each_other(service, replica, small_steps):
    leaving = run_step(database(), "detach", {"for_good": True}).resume
    joining = run_step(database(), "attach", {}).resume
    with pytest.raises(OperatorError, match="Another `attach` or `detach`"):
        service.operate("detach", **leaving)
    run_step(database(), "detach", {"for_good": True})
    with pytest.raises(OperatorError, match="Another `attach` or `detach`"):
        service.operate("attach", **joining)
