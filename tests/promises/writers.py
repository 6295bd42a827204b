"""Random writes: transactions on the relayer's table, and agents' calls to the REST routes."""

from collections import Counter

import psycopg

from tests.promises.verdict import Broken

ISOLATION_LEVELS = ("READ COMMITTED",) * 6 + ("REPEATABLE READ", "SERIALIZABLE")

_UPSERT = """
    INSERT INTO vector_entries (id, owner, namespace, blob_id, blob_size_bytes)
    SELECT id, %(owner)s, %(namespace)s, %(blob)s, %(fresh)s FROM unnest(%(ids)s::text[]) id
    ON CONFLICT (id) DO UPDATE SET blob_id = excluded.blob_id, updated_at = now(),
        blob_size_bytes = excluded.blob_size_bytes, namespace = excluded.namespace
"""
# Every writer locks rows in the order of their ids, so any deadlock is the feed's doing.
_WHERE = (
    " WHERE id IN (SELECT id FROM vector_entries WHERE id = ANY (%(ids)s) ORDER BY id FOR UPDATE)"
)
# A move also renames the agent, so that a memory never comes back to an earlier state. Those
# whose ids end in 0 do, to show that a move alone is published.
_MARK = "agent_id = CASE WHEN id LIKE '%%0' THEN agent_id ELSE %(fresh)s::text END"
_CHANGES = (
    "blob_size_bytes = %(fresh)s",
    "agent_id = %(fresh)s::text",
    "package_id = %(fresh)s::text",
    f"namespace = %(namespace)s, {_MARK}",
    f"namespace = %(namespace)s, {_MARK}",
    f"owner = %(owner)s, {_MARK}",
    f"owner = %(owner)s, namespace = %(namespace)s, {_MARK}",
    "expires_at = %(expiry)s, end_epoch = %(fresh)s, blob_size_bytes = %(fresh)s",
    # No client can see these.
    "plaintext = %(fresh)s::text, updated_at = now()",
    "expiry_synced_at = now(), namespace = namespace",
)
STATEMENTS = (
    *[_UPSERT] * 6,
    *[f"DELETE FROM vector_entries{_WHERE}"] * 3,
    *(f"UPDATE vector_entries SET {change}{_WHERE}" for change in _CHANGES),
)


class Writer:
    def __init__(self, world, rng):
        self._world, self._rng = world, rng
        self.counts = Counter()
        self.connect()

    def connect(self):
        self.connection = self._world.service.writer(autocommit=True)

    def transaction(self, ids):
        """Writes to these ids, pausing (as a generator) wherever another client could get in."""
        rng, ids, touched, writes = self._rng, sorted(ids), ids, 0
        level = rng.choice(ISOLATION_LEVELS)
        try:
            self._send(f"BEGIN ISOLATION LEVEL {level}")
            if rng.random() < 0.05:
                self._send("SET CONSTRAINTS ALL IMMEDIATE")
            if rng.random() < 0.5:
                self._send("SET LOCAL synchronous_commit = off")
            while ids:
                count = rng.choice((1, 1, 1, 2, 4))
                batch, ids = ids[:count], ids[count:]
                savepoint = rng.choice((None,) * 6 + ("RELEASE", "ROLLBACK TO"))
                if savepoint:
                    self._send("SAVEPOINT part")
                changed = self._send(rng.choice(STATEMENTS), self._values(batch)).rowcount
                if savepoint:
                    self._send(f"{savepoint} part")
                writes += changed > 0 and savepoint != "ROLLBACK TO"
                yield
            if rng.random() < 0.1:
                self._send("ROLLBACK")
                self.counts["rollbacks"] += 1
            else:
                with self._world.changing(*touched):
                    self._send("COMMIT")
                self.counts.update(writes=writes, commits=1)
        except psycopg.errors.SerializationFailure:
            self._send("ROLLBACK")
            self.counts["conflicts between writers"] += 1

    def truncation(self):
        """Its snapshot is taken before the pause, so it also removes rows that it cannot see."""
        self._send(f"BEGIN ISOLATION LEVEL {self._rng.choice(ISOLATION_LEVELS[-3:])}")
        self._send("SELECT 1")
        yield
        self._send("TRUNCATE vector_entries")
        with self._world.changing("all"):
            self._send("COMMIT")
        self.counts["truncations"] += 1

    def _values(self, ids):
        world, rng = self._world, self._rng
        return {
            "ids": ids,
            "owner": rng.choice(world.users).owner,
            "namespace": rng.choice(world.namespaces),
            "blob": rng.choice(world.blobs),
            "expiry": world.in_days(rng.randint(-2, 40) + 0.5),
            "fresh": next(world.fresh_numbers),
        }

    def _send(self, statement, values=None):
        try:
            return self.connection.execute(statement, values)
        except psycopg.Error as error:
            # A transaction that another has doomed learns of it at its next write, even ours.
            doomed = "during conflict in checking" in (error.diag.message_detail or "")
            ours = "memory_api" in (error.diag.context or "") and not doomed
            conflict = isinstance(error, psycopg.errors.SerializationFailure) and not ours
            if conflict or self.connection.closed:
                raise
            raise Broken(f"Good guest: a relayer's write failed: {error}") from error


class AgentWriter:
    def __init__(self, world, rng):
        self._world, self._rng = world, rng
        self._written = []
        self.counts = Counter()

    def write(self):
        with self._world.changing("agents"):
            self._write()

    def _write(self):
        world, rng = self._world, self._rng
        text = {"content": "é" * rng.randint(1, 500)}
        bucket = {"bucket": rng.choice(world.namespaces[:3])}
        if len(self._written) < 5 or rng.random() < 0.2:
            agent = rng.choice(list(world.agents.values()))
            expiry = rng.choice((None, world.in_days(rng.randint(1, 40) + 0.5).isoformat()))
            more = {"path": "notes", "expires_at": expiry, "semantic_key": rng.choice((None, "k"))}
            response = world.retried(lambda: agent.post("/v1/remember", text | bucket | more))
            assert response.is_success, response.text
            self._written.append((agent, response.json()["id"]))
        else:
            agent, memory_id = rng.choice(self._written[-20:])
            method, action, body = rng.choice(
                [
                    ("PATCH", "", text),
                    ("PATCH", "", bucket),
                    ("PATCH", "", bucket | {"status": "active"}),
                    ("POST", "/forget", {}),
                    ("POST", "/forget", {"mode": rng.choice(("redact", "hard_delete"))}),
                    ("POST", "/restore", {}),
                ]
            )
            path = f"/v1/memories/{memory_id}{action}"
            response = world.retried(lambda: agent.request(method, path, body))
            assert response.status_code in (200, 404, 409), response.text
        self.counts["agents' writes"] += response.is_success
