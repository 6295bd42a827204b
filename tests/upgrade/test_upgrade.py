"""What a released version stored opens whole in today's, and the last one works meanwhile."""

import json
import os
import random
import re
import sqlite3
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from urllib.parse import urlsplit

import httpx
import psycopg
import pytest
from nacl.signing import SigningKey

from memory_api.db.connection import Cursor
from memory_api_cli.local import servers
from memory_api_cli.local.stack import RELAYER_TABLES
from tests.support.browsing import assert_browsing_shows
from tests.support.command import PROGRAM, dev, eventually, run
from tests.support.service import Agent, Replica, User
from tests.support.writer import assert_index_exact
from tests.upgrade.releases import LAST_RELEASE, RELEASES, environment_of

pytestmark = pytest.mark.slow

RAISED_BUDGET = {"READ_API_RATE_LIMIT_PER_MINUTE": "1000000"}


class Running:
    """A `memory-api dev` process, in the place of the in-process service."""

    logs = ("See functions.log in the state folder",)

    def __init__(self, stack):
        self.stack = stack
        self.http = httpx.Client(base_url=stack["url"], timeout=30)
        self.db = psycopg.connect(
            stack["admin_database_url"], autocommit=True, cursor_factory=Cursor
        )
        demo = stack["demo"]
        key = SigningKey(bytes.fromhex(demo["delegate_key"]))
        self.user = User(self, demo["owner"], demo["account_id"], key)
        self.agent = Agent(self, demo["api_key"], None, demo["owner"])

    def request(self, method, target, headers, body=b""):
        return self.http.request(method, target, headers=headers, content=body)

    def get(self, target, headers):
        return self.request("GET", target, headers)

    def live_ids(self):
        return {memory_id for (memory_id,) in self.db.execute(_LIVE_IDS, (self.user.owner,))}

    def close(self):
        self.http.close()
        self.db.close()


_LIVE_IDS = """
    SELECT id FROM vector_entries
    UNION SELECT id FROM memory_api.memories WHERE deleted_at IS NULL AND owner = %s
"""


@contextmanager
def serving(state, environment, *options):
    with (
        dev(state, *options, env=environment | RAISED_BUDGET) as (_, stack),
        closing(Running(stack)) as running,
    ):
        yield running


@contextmanager
def relayer_writing(running):
    """At two isolation levels, each of which a release may publish in its own way."""
    stop, commits = threading.Event(), []

    def write(isolation):
        chance = random.Random(isolation)
        with psycopg.connect(running.stack["admin_database_url"]) as db:
            db.isolation_level = psycopg.IsolationLevel[isolation]
            while not stop.is_set():
                for _ in range(3):
                    memory_id = f"{isolation} {chance.randrange(40)}"
                    if chance.random() < 0.3:
                        running.user.delete(memory_id, db)
                    else:
                        size, namespace = chance.randrange(999), chance.choice(["work", "new"])
                        running.user.store(memory_id, db, blob_size_bytes=size, namespace=namespace)
                    stop.wait(0.003)
                db.commit()
                commits.append(isolation)

    def wait_for_commits():
        goal = len(commits) + 20
        eventually(lambda: len(commits) >= goal or any(writer.done() for writer in writers))

    with ThreadPoolExecutor(2) as threads:
        writers = [threads.submit(write, level) for level in ("READ_COMMITTED", "REPEATABLE_READ")]
        try:
            wait_for_commits()
            yield
            wait_for_commits()
        finally:
            stop.set()
    for writer in writers:
        writer.result()


@contextmanager
def reading(running):
    """Every poll and every recall meanwhile must succeed."""
    stop = threading.Event()

    def read():
        replica = Replica(running.user, limit=500)
        while not stop.is_set():
            replica.poll()
            assert running.agent.get("/v1/recall", query="tea").status_code == 200

    with ThreadPoolExecutor(1) as thread:
        reader = thread.submit(read)
        try:
            yield
        finally:
            stop.set()
    reader.result()


def assert_current(replica, running):
    """`poll` fails on a resync or a repeat."""
    replica.user = running.user
    replica.poll()
    replica.poll()
    assert replica.memories.keys() == running.live_ids()
    assert replica.rows().items() >= running.user.rows().items()


def assert_totals_follow(running, held, cursor):
    walk = running.user.walk("namespaces", cursor)
    held |= {
        row["name"]: (row["memory_count"], row["storage_used"]) for row in walk.all("namespaces")
    }
    recount = {}
    for memory in running.user.walk(limit=500).all("memories"):
        count, size = recount.get(memory["namespace_id"], (0, 0))
        recount[memory["namespace_id"]] = (count + 1, size + memory["size"])
    assert {name: totals for name, totals in held.items() if totals[0]} == recount
    stats = running.user.post("/api/stats", {"namespace": "work"}).json()
    assert (stats["memory_count"], stats["storage_bytes"]) == recount["work"]
    return walk.cursor


def sync(file, state, environment):
    command = [*PROGRAM, "sync", file, "--state-dir", state, "--json"]
    return json.loads(subprocess.check_output(command, env=environment))


# The last release's routines stay beside the tables until the next release.
_OLD_ROUTINE = re.compile(
    r"(?!clock|note_changes|note_row_change|relayer_rows|relayer_tombstones)"
    r".*; Type: (FUNCTION|PROCEDURE); Schema: memory_api;"
)


def schema_of(url):
    program = servers.postgres_folder() / "pg_dump"
    dump = subprocess.check_output([program, "--schema-only", url], text=True)
    # Newer versions of pg_dump open and close with a random key.
    objects = re.sub(r"(?m)^(\\(un)?restrict|SET default_table).*\n+", "", dump).split(
        "--\n-- Name: "
    )
    return {each for each in objects if not _OLD_ROUTINE.match(each)}


def go_on_serving(old, replica, state, released):
    """As when a deploy fails after its migration. test_last_release.py tries every operation."""
    agent = old.agent
    first = agent.post("/v1/remember", {"content": "Bo lives in Leeds", "path": "bo"}).json()["id"]
    agent.request("PATCH", f"/v1/memories/{first}", {"content": "Bo lives in York"})
    agent.post("/v1/remember", {"content": "Bo moved to Porto", "path": "bo", "supersedes": first})
    agent.post("/v1/memories/import", {"jsonl": json.dumps({"content": "Bo sails", "path": "bo"})})
    old.user.store_many(12_000, "bulk")
    assert_current(replica, old)
    old.db.execute("DELETE FROM vector_entries WHERE namespace = 'bulk'")
    # A rollback runs the old migration again.
    for command in ("migrate", "sweep", "verify", "check"):
        subprocess.run([*PROGRAM, command, "--state-dir", state], env=released, check=True)
    old.user.store("left in the outbox")


def assert_has_what_was_written_meanwhile(new):
    found = new.agent.get("/v1/recall", query="Bo", match="words").json()["results"]
    newest = {each["content"]: each["id"] for each in found}
    assert newest.keys() == {"Bo moved to Porto", "Bo sails"}
    history = new.agent.get(f"/v1/memories/{newest['Bo moved to Porto']}/history").text
    assert "in York" in history


@pytest.mark.parametrize("release", RELEASES)
def test_an_upgrade_under_load_keeps_the_database_the_cursors_and_the_sync_file(
    release, tmp_path, database_url
):
    released, today = environment_of(release, tmp_path / "release"), dict(os.environ)
    state, copy = tmp_path / "state", tmp_path / "copy.db"

    with serving(state, released) as old:
        port, url = urlsplit(old.stack["url"]).port, old.stack["admin_database_url"]
        note = old.agent.post("/v1/remember", {"content": "Ana drinks tea", "path": "ana"}).json()
        base = old.agent.post("/v1/knowledge-bases", {"name": "n"}).json()["knowledge_base_id"]
        for title in ("kept", "deleted"):
            document = {"title": title, "content": "Fire the kiln slowly. " * 200}
            item = old.agent.post(f"/v1/knowledge-bases/{base}/items", document).json()
        assert run("sweep", "--state-dir", state).exit_code == 1, "today's code needs a migration"
        subprocess.run([*PROGRAM, "sweep", "--state-dir", state], env=released, check=True)
        replica, idle, totals = Replica(old.user, limit=500), Replica(old.user, limit=500), {}
        assert_current(replica, old)
        assert_current(idle, old)
        untouched = dict(idle.memories)
        mid_walk = old.user.page(limit=500)
        namespaces = assert_totals_follow(old, totals, None)
        assert sync(copy, state, released)["received"] == len(untouched)

        with relayer_writing(old), reading(old) if release == LAST_RELEASE else nullcontext():
            migrated = run("migrate", "--state-dir", state)
            assert (migrated.exit_code, "routines" in migrated.stdout) == (0, True)

        assert schema_of(url) == schema_of(database_url)
        if release == LAST_RELEASE:
            go_on_serving(old, replica, state, released)
            namespaces = assert_totals_follow(old, totals, namespaces)
            for text in ("First page", "Second page"):
                old.agent.post("/v1/remember", {"content": text, "path": "a", "bucket": "paged"})
            paging = {"bucket": "paged", "limit": 1}
            paging["cursor"] = old.agent.post("/v1/memories/export", paging).json()["next_cursor"]

    with serving(state, today, "--port", str(port)) as new:
        assert_current(replica, new)
        assert_totals_follow(new, totals, namespaces)
        idle.user = new.user
        assert untouched.keys().isdisjoint(idle.poll().ids), "unchanged memories were sent again"
        assert_current(idle, new)
        held = {memory["memory_id"]: memory for memory in mid_walk["memories"]}
        assert_current(Replica(new.user, 500, cursor=mid_walk["next_cursor"], memories=held), new)

        assert_browsing_shows(new.user, new.user.walk(limit=500).all("memories"))

        report = sync(copy, state, today)
        assert (report["resynced"], report["received"] < 100) == (False, True)
        with closing(sqlite3.connect(copy)) as file:
            assert {
                row[0] for row in file.execute("SELECT memory_id FROM memories")
            } == new.live_ids()

        if release == LAST_RELEASE:
            assert_has_what_was_written_meanwhile(new)
            assert "Second page" in new.agent.post("/v1/memories/export", paging).json()["jsonl"]
        assert note["id"] in new.agent.get("/v1/recall", query="What does Ana drink").text
        eventually(lambda: note["id"] in new.agent.get("/v1/recall", query="a hot beverage").text)
        eventually(lambda: new.agent.get("/v1/memories/stats").json()["indexing"]["waiting"] == 0)
        assert new.agent.post("/v1/knowledge/search", {"query": "pottery"}).json()["items"]
        assert new.agent.post(f"/v1/memories/{note['id']}/forget").status_code == 200
        edit = new.agent.request(
            "PATCH", f"/v1/memories/{note['id']}", {"status": "active", "content": "Coffee"}
        )
        assert edit.status_code == 200
        assert new.agent.request(
            "DELETE", f"/v1/knowledge-items/{item['knowledge_item_id']}"
        ).is_success
        assert_index_exact(new)
        exported = run("export", "--content", "--state-dir", state).stdout
        assert [exported.count(text) for text in ("Ana drinks tea", '"kept"', '"deleted"')] == [
            1,
            1,
            0,
        ]
        (tmp_path / "all.jsonl").write_text(exported)
        assert run("import", tmp_path / "all.jsonl", "--state-dir", state).stdout.startswith(
            "Imported 0;"
        )
        for command in ("verify", "sweep", "check"):
            assert run(command, "--state-dir", state).exit_code == 0, command
        assert (
            new.db.execute("SELECT FROM memory_api.namespaces WHERE rendered IS NULL").rowcount == 0
        )


@pytest.mark.parametrize("release", RELEASES)
def test_changes_that_a_release_had_yet_to_publish_arrive_after_the_upgrade(release, tmp_path):
    state = tmp_path / "state"
    with serving(state, environment_of(release, tmp_path / "release")) as old:
        replica = Replica(old.user, limit=500)
        replica.poll()
        old.db.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        with old.db.transaction():
            old.db.execute("TRUNCATE vector_entries")
            old.user.store("after the truncation")

    with serving(state, dict(os.environ)) as new:
        assert_current(replica, new)
        assert [each for each, memory in replica.memories.items() if memory["blob_id"]] == [
            "after the truncation"
        ]
        assert_browsing_shows(new.user, list(replica.memories.values()))


# What the released command does to the database first, and what then happens to it.
STATES = {
    "never attached": (["migrate"], ""),
    "detached": (["attach", "detach"], ""),
    "half copied": (
        ["attach"],
        """UPDATE memory_api.state SET attachment = 'copying', unserved_from = 1,
               copy_progress = '{"pass": 0, "after": null, "rows": 0}'""",
    ),
    "with a child table": (
        ["attach"],
        """CREATE TABLE archive () INHERITS (vector_entries);
           INSERT INTO archive SELECT 'archived', owner, blob_id FROM vector_entries""",
    ),
    "table replaced": (
        ["attach"],
        "ALTER TABLE vector_entries RENAME TO old;"
        "CREATE TABLE vector_entries (LIKE old INCLUDING ALL)",
    ),
}


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("state", STATES)
def test_attach_upgrades_a_database_in_any_state(
    release, state, service, user, new_database, tmp_path
):
    released, url = environment_of(release, tmp_path / "release"), new_database("template0")
    commands, afterwards = STATES[state]
    with psycopg.connect(url, autocommit=True) as db:
        db.execute(RELAYER_TABLES.read_bytes())
        user.store("before", db)
        for command in commands:
            subprocess.run([*PROGRAM, command, "--database-url", url], env=released, check=True)
        db.execute(afterwards)
        user.store("after", db)
        stored = {memory_id for (memory_id,) in db.execute("SELECT id FROM vector_entries")}

    service.configure(DATABASE_URL=url)
    if state == "detached":
        service.operate("migrate")
        user.get()
        assert (user.get().status_code, service.refusal) == (503, "relayer_detached")
    service.operate("attach")
    # The first signed request after an upgrade from 0.1.0 may have to be signed again.
    user.get()
    assert set(user.walk().ids) == stored
    assert_browsing_shows(user, user.walk().all("memories"))
    assert service.operate("verify")["examples"] == []
