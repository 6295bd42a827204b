"""Complete and No needless resync, when the database goes back in time."""

import itertools
import json
import random
import sqlite3
from contextlib import closing

import pytest

from memory_api import process
from memory_api.db import release
from memory_api.db.migrate import MIGRATIONS
from memory_api.feed import pages
from tests.promises import outages
from tests.promises.sabotage import break_python, break_sql
from tests.promises.verdict import caught, require
from tests.support.command import run
from tests.support.databases import postgres_tool
from tests.support.marks import seeds
from tests.support.service import Replica, make_cursor, open_cursor

ROUTES = ("memories", "namespaces")


class Client:
    """Keeps a copy of one route, and starts again when it is told to."""

    def __init__(self, user, route, limit=500):
        self.user, self.route, self._limit = user, route, limit
        self._cursor, self.copy = None, {}

    def step(self):
        """Reads a page. Gives whether it was told to start again, and whether there is more."""
        target = self.user.path(self.route, updated_after=self._cursor, limit=self._limit)
        response = self.user.get(target)
        page = response.json()
        if page.get("must_resync") or "start again" in page.get("error", ""):
            self._cursor, self.copy = page.get("next_cursor"), {}
            return True, True
        assert response.status_code == 200, response.text
        self._cursor = page["next_cursor"]
        self.copy |= {m["memory_id"]: m["size"] for m in page.get("memories", ())}
        self.copy |= {n["name"]: n["storage_used"] for n in page.get("namespaces", ())}
        for deleted in page.get("deleted", ()):
            self.copy.pop(deleted["memory_id"], None)
        return False, page["has_more"]

    def sync(self):
        """Says whether it was told to start again."""
        steps = []
        # The first walk may have begun before the last writes.
        for _ in range(2):
            steps.append(self.step())
            while steps[-1][1]:
                steps.append(self.step())
        truth = {}
        for memory_id, (namespace, _, size) in self.user.rows().items():
            name = memory_id if self.route == "memories" else namespace
            truth[name] = truth.get(name, 0) + size
        held = {name: size for name, size in self.copy.items() if size}
        require(held == truth, "Complete", f"a copy of {self.route} is {held}, and not {truth}")
        return any(told for told, _ in steps)


@pytest.fixture
def copy_of(service, new_database):
    """Copies a database's files, as a backup or a restore does."""

    def copy_of(url):
        service.close()
        service.db.close()
        process.start_afresh()
        copy = new_database(url.rpartition("/")[2])
        service.reconnect()
        return copy

    return copy_of


def random_history(service, copy_of, seed):
    """The model: an owner's history is a list of writes. A client must be told to start again
    exactly when the list that it last saw is not how the database's list begins."""
    chance, sizes = random.Random(seed), iter(range(1, 10**6))
    users = [service.new_user() for _ in range(3)]
    histories = {user.owner: () for user in users}
    clients = {
        Client(user, route, chance.choice((1, 2, 500))): () for user in users for route in ROUTES
    }
    backups, told = [], set()

    def write():
        user, size = chance.choice(users[: chance.choice((1, 2, 3))]), next(sizes)
        if (held := sorted(user.rows())) and chance.random() < 0.3:
            user.delete(chance.choice(held))
        else:
            memory_id = f"{user.owner[:9]} {chance.randrange(6)}"
            user.store(memory_id, blob_size_bytes=size, namespace=chance.choice("ab"))
        # Otherwise two writes that undo each other would be no news.
        service.publish()
        histories[user.owner] += (size,)

    def read(client=None):
        client = client or chance.choice(list(clients))
        history, seen = histories[client.user.owner], clients[client]
        has_lost, whole = history[: len(seen)] != seen, chance.random() < 0.5
        was_told = client.sync() if whole else client.step()[0]
        require(has_lost or not was_told, "No needless resync", "nothing that it saw was lost")
        require(was_told or not has_lost, "Complete", "a client goes on from what was lost")
        clients[client] = () if was_told and not whole else history
        told.add(was_told)

    def back_up():
        backups.append((copy_of(service.database_url), dict(histories)))

    def restore():
        url, then = chance.choice(backups)
        service.move_to(copy_of(url))
        histories.update(then)

    def restart():
        service.move_to(copy_of(service.database_url))

    back_up()
    weights = {write: 20, read: 20, back_up: 1.5, restore: 2, restart: 1}
    for event in chance.choices(list(weights), list(weights.values()), k=200):
        event()
    for client in clients:
        read(client)
        client.sync()
    assert told == {False, True}


@pytest.mark.parametrize("seed", seeds(1, 2))
def test_a_client_starts_again_exactly_when_it_has_seen_what_was_lost(service, copy_of, seed):
    random_history(service, copy_of, seed)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("promise", "routine", "old", "new"),
    [
        ("Complete", "keep_era", "IF FOUND THEN", "IF false THEN"),
        ("Complete", "end_of_era", "RETURN past.last_stamp", "RETURN end_of_era.last_stamp"),
        ("No needless resync", "keep_era", "SELECT owner, ended,", "SELECT owner, -ended,"),
    ],
)
def test_the_checker_catches_broken_eras(service, copy_of, promise, routine, old, new):
    break_sql(service, routine, old, new)
    with caught(promise):
        for seed in range(5):
            random_history(service, copy_of, seed)


def lose_a_change_that_a_walk_passed_over(service, user, copy_of):
    for memory_id in "abc":
        user.store(memory_id, blob_size_bytes=1)
    client = Client(user, "memories", limit=1)
    client.step()
    backup = copy_of(service.database_url)
    user.store("b", blob_size_bytes=2)
    service.publish()
    client.step()
    service.move_to(backup)
    client.sync()


def test_a_change_that_a_walk_only_passed_over_counts_as_seen(service, user, copy_of):
    lose_a_change_that_a_walk_passed_over(service, user, copy_of)


def test_the_checker_catches_a_cursor_that_goes_by_its_boundary(
    service, user, copy_of, monkeypatch
):
    break_python(monkeypatch, pages._Walk.is_outdated, "cursor.seen_through or ", "")
    with caught("Complete"):
        lose_a_change_that_a_walk_passed_over(service, user, copy_of)


def released(cursor):
    """As 0.2.0 would have given it."""
    fields = open_cursor(cursor)
    return make_cursor({k: v for k, v in fields.items() if k not in ("era", "seen_through")})


@pytest.mark.parametrize("backed_up", ["before the upgrade", "after it"])
def test_a_released_cursor_is_valid_until_what_it_saw_is_lost(service, user, copy_of, backed_up):
    service.db.execute("UPDATE memory_api.state SET first_server = routines.this_server()")
    user.store()
    early = released(user.walk().cursor)
    backup = copy_of(service.database_url)
    user.store()
    late = released(user.walk().cursor)
    service.move_to(backup)
    if backed_up == "before the upgrade":
        service.db.execute((MIGRATIONS / "0043_begin_the_first_era.switch.sql").read_text())
    user.store()
    assert [user.page(after=each)["must_resync"] for each in (early, late)] == [False, True]


def test_no_one_is_served_from_tables_that_are_half_restored(service, user, tmp_path):
    agent = service.new_key("memory:read", "memory:write", "keys:manage", owner=user.owner)
    dump = tmp_path / "dump"
    note = agent.post("/v1/remember", {"content": "a", "path": "p"}).json()["id"]
    agent.post(f"/v1/memories/{note}/forget")
    user.store_many(3)
    replica = Replica(user, limit=2)
    replica.poll()
    mid_walk = user.path(updated_after=user.page(limit=1)["next_cursor"])
    user.store("in the outbox")
    postgres_tool("pg_dump", "-Fc", "-f", dump, service.database_url)
    service.db.execute(
        "DROP SCHEMA memory_api CASCADE; DROP TABLE vector_entries, memory_tombstones;"
        f"DROP SCHEMA {release.schema()} CASCADE"
    )

    postgres_tool("pg_restore", "-l", "-f", tmp_path / "list", dump)
    steps = (tmp_path / "list").read_text().splitlines(keepends=True)
    data, indexes, foreign_keys = (
        next(n for n, step in enumerate(steps) if f" {kind} " in step)
        for kind in ("TABLE DATA", "CONSTRAINT", "FK CONSTRAINT")
    )

    def restore(start, end):
        (tmp_path / "list").write_text("".join(steps[start:end]))
        postgres_tool("pg_restore", "-L", tmp_path / "list", "-d", service.database_url, dump)

    for start, end in itertools.pairwise((0, data, indexes, foreign_keys)):
        restore(start, end)
        if end == indexes:
            # No trigger sees these.
            user.store_many(1, "unseen")
            service.db.execute("UPDATE memory_api.memories SET deleted_at = NULL")
        assert agent.post("/v1/remember", {"content": "b", "path": "p"}).status_code == 503
        assert agent.post("/v1/keys", {"scopes": ["memory:read"]}).status_code == 503
        assert agent.get(f"/v1/memories/{note}").status_code == 503
        for target in (user.path(), mid_walk, user.path("namespaces"), user.path("summary")):
            assert (user.get(target).status_code, service.refusal) == (503, "restore_unfinished")
        assert service.get("/health").status_code == 503
        assert service.operate("sweep")["FeedBroken"] == 1
    restore(foreign_keys, None)
    assert set(replica.poll().ids) == {"in the outbox", *user.rows("unseen"), note}
    assert agent.post("/v1/remember", {"content": "b", "path": "p"}).status_code == 201


def test_restoring_only_our_schema_catches_up_with_the_relayers_table(service, user, tmp_path):
    kept, lost = Client(user, "memories"), Client(user, "memories")
    user.store("deleted", blob_size_bytes=1)
    kept.sync()
    postgres_tool("pg_dump", "-Fc", "-n", "memory_api*", "-f", tmp_path / "d", service.database_url)
    user.delete("deleted")
    user.store("new", blob_size_bytes=1)
    lost.sync()
    service.db.execute(f"DROP SCHEMA memory_api, {release.schema()} CASCADE")
    postgres_tool("pg_restore", "-d", service.database_url, tmp_path / "d")
    service.operate("attach")
    assert (kept.sync(), lost.sync()) == (False, True)


@pytest.mark.slow
class TestRealServers:
    @pytest.fixture
    def postgres(self, tmp_path):
        with outages.mortal_postgres(tmp_path / "pg") as server:
            yield server

    @pytest.fixture
    def database_url(self, postgres):
        return postgres.url

    @pytest.fixture
    def sync(self, service, url, tmp_path, monkeypatch):
        """`memory-api sync`, which must give a right copy. Says whether it started again."""

        def sync(user):
            monkeypatch.setenv("MEMWAL_PRIVATE_KEY", bytes(user.key).hex())
            monkeypatch.setenv("MEMWAL_ACCOUNT_ID", user.account_id)
            file = tmp_path / f"{user.owner}.db"
            report = json.loads(run("sync", file, "--url", url, "--json").stdout)
            with closing(sqlite3.connect(file)) as copy:
                held = {row[0] for row in copy.execute("SELECT memory_id FROM memories")}
                [(counted,)] = copy.execute("SELECT sum(memory_count) FROM namespaces")
            assert (held, counted) == (user.rows().keys(), len(held))
            return report["resynced"]

        return sync

    @pytest.mark.parametrize("way", ["standby", "disk_snapshot", "dump"])
    def test_only_the_owner_who_lost_something_starts_again(self, service, postgres, sync, way):
        loser, untouched = service.new_user(), service.new_user()
        for user in (loser, untouched):
            user.store_many(2)
        loser.store("deleted and then back")
        assert (sync(loser), sync(untouched)) == (False, False)

        go_back = getattr(postgres, way)()
        loser.store_many(3)
        loser.delete("deleted and then back")
        assert (sync(loser), sync(untouched)) == (False, False)
        # A standby takes over with no restart.
        service.move_to(go_back(restart=False) if way == "standby" else go_back() or postgres.url)

        for user in (loser, untouched):
            user.store()
            user.walk()
        assert (sync(loser), sync(untouched)) == (True, False)
        assert (sync(loser), service.operate("verify")["examples"]) == (False, [])

    def test_restarts_and_a_failover_that_lost_nothing_cause_no_resync(
        self, service, user, postgres, sync
    ):
        user.store()
        idle = Replica(user)
        idle.poll()
        for _ in range(2):
            assert not sync(user)
            with postgres.killed():
                pass
            service.reconnect()
            user.store()
        fail_over = postgres.standby(keeps_up=True)
        assert not sync(user)
        service.move_to(fail_over(restart=False))
        user.store()
        assert not sync(user)
        idle.assert_current()
