"""Each of the relayer's writers, under a role with no rights on our schema."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from memory_api_cli.local.stack import RELAYER_TABLES
from tests.support.command import eventually
from tests.support.service import Replica

STORE = """
    INSERT INTO vector_entries (id, owner, namespace, blob_id, embedding, plaintext)
    VALUES (%s, %s, %s, %s, '[0.123456]', 'the plaintext')
    ON CONFLICT (id) DO UPDATE SET owner = excluded.owner, namespace = excluded.namespace,
        blob_id = excluded.blob_id, end_epoch = excluded.end_epoch, updated_at = now()
"""
DELETE_AND_TOMBSTONE = """
    WITH gone AS (DELETE FROM vector_entries WHERE {} RETURNING id, owner, namespace, blob_id)
    INSERT INTO memory_tombstones SELECT * FROM gone
    ON CONFLICT (memory_id) DO UPDATE SET deleted_at = now()
"""
# What the relayer runs at every boot.
MIGRATIONS = (
    RELAYER_TABLES.read_text()
    .replace("TABLE", "TABLE IF NOT EXISTS")
    .replace("INDEX", "INDEX IF NOT EXISTS")
    + """
    ALTER TABLE vector_entries ADD COLUMN IF NOT EXISTS plaintext_bytes bigint;
    UPDATE vector_entries SET updated_at = created_at WHERE updated_at IS NULL;
    ALTER TABLE vector_entries ALTER updated_at SET NOT NULL, ALTER importance TYPE real;
    """
)


@pytest.fixture
def relayer(service):
    role = f"relayer_{uuid.uuid4().hex}"
    service.db.execute(
        f"CREATE ROLE {role} LOGIN PASSWORD 'pw'; GRANT CREATE ON SCHEMA public TO {role};"
        f"ALTER TABLE vector_entries OWNER TO {role}; ALTER TABLE memory_tombstones OWNER TO {role}"
    )
    service.operate("attach")
    connection = service.writer(user=role, autocommit=True)
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        connection.execute("SELECT FROM memory_api.feed")
    return connection


def store(relayer, *rows):
    with relayer.transaction():
        for row in rows:
            relayer.execute(STORE, row)
            relayer.execute("DELETE FROM memory_tombstones WHERE memory_id = %s", row[:1])


def test_every_writer_succeeds_and_is_published_as_it_should_be(service, user, relayer):
    owner, other = user.owner, service.new_user().owner
    replica = Replica(user)

    def published():
        walk = replica.poll()
        assert replica.rows() == user.rows()
        return len(walk.ids), len(walk.deleted_ids)

    store(relayer, *[(f"r{n}", owner, "restored", f"blob{n % 10}") for n in range(100)])
    assert published() == (100, 0)
    store(relayer, ("r0", owner, "work", "blob0"), ("r1", other, "work", "blob1"))
    assert published() == (1, 1)
    for statement, expected in [
        ("UPDATE vector_entries SET importance = 0.9, updated_at = now() WHERE id = 'r2'", (1, 0)),
        ("UPDATE vector_entries SET expiry_synced_at = now()", (0, 0)),
        (
            "UPDATE vector_entries SET end_epoch = 9, expires_at = '2999-01-01' WHERE id = 'r3'",
            (1, 0),
        ),
        ("UPDATE vector_entries SET expires_at = '2999-01-01 06:00' WHERE id = 'r3'", (0, 0)),
        ("UPDATE vector_entries SET agent_id = 'a', metadata_synced_at = now()", (99, 0)),
        (MIGRATIONS, (0, 0)),
        (DELETE_AND_TOMBSTONE.format("blob_id = 'blob5' AND namespace = 'restored'"), (0, 10)),
        (DELETE_AND_TOMBSTONE.format("blob_id = 'blob0'"), (0, 10)),
        (DELETE_AND_TOMBSTONE.format("namespace = 'restored'"), (0, 79)),
        ("DELETE FROM memory_tombstones", (0, 0)),
    ]:
        relayer.execute(statement)
        assert published() == expected, statement

    store(relayer, ("r5", owner, "revived", "blob5"))
    with relayer.cursor().copy("COPY vector_entries (id, owner, blob_id) FROM STDIN") as rows:
        rows.write_row(("copied", owner, "b"))
    assert published() == (2, 0)
    relayer.execute("TRUNCATE vector_entries")
    assert published() == (0, 2)


def test_plaintext_and_embeddings_are_in_none_of_our_tables(service, user, relayer):
    store(relayer, ("m", user.owner, "n", "the blob"))
    service.publish()
    store(relayer, ("unpublished", user.owner, "n", "b"))
    tables = service.db.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'memory_api'")
    everything = "".join(
        service.value(f"SELECT coalesce(string_agg(t::text, ''), '') FROM memory_api.{table} t")
        for (table,) in tables.fetchall()
    )
    assert "the blob" in everything
    assert "the plaintext" not in everything
    assert "0.123456" not in everything


def test_a_relayer_migration_queued_between_a_writer_and_the_sweep_fails_no_one(
    service, user, relayer
):
    user.store("old")
    writer, sweeper = service.writer(), service.writer()
    user.store("new", writer)
    sweeper.execute("SELECT routines.lock_owner(%s)", (user.owner,))

    def publish():
        sweeper.execute("SELECT routines.publish_pairs(%s, '{old}')", ([user.owner],))
        sweeper.commit()

    def waiting(count):
        eventually(
            lambda: service.value("SELECT count(*) FROM pg_locks WHERE NOT granted") == count
        )

    with ThreadPoolExecutor(2) as pool:
        migration = pool.submit(relayer.execute, "ALTER TABLE vector_entries ADD extra int")
        waiting(1)
        sweep = pool.submit(publish)
        waiting(2)
        writer.commit()
        migration.result()
        sweep.result()
    Replica(user).assert_current()


def test_a_writers_own_functions_never_run_with_our_rights(service, user, relayer):
    relayer.execute(
        """CREATE FUNCTION public.hashtextextended(text, bigint) RETURNS bigint RETURN 0;
           SET search_path = public, pg_catalog"""
    )
    store(relayer, ("m", user.owner, "n", "b"))
    assert user.walk().ids == ["m"]


def test_all_our_tables_can_be_changed_under_a_publication_of_everything(service, relayer):
    service.db.execute("CREATE PUBLICATION everything FOR ALL TABLES")
    tables = service.db.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'memory_api'")
    for (table,) in tables.fetchall():
        assert service.db.execute(f"DELETE FROM memory_api.{table} WHERE false").rowcount == 0
