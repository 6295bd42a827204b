"""The SQLite copy: what it holds, what it survives, and which files it refuses."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from memory_api_client import DelegateKey, errors
from tests.client.copies import counts, held, query, table

FILE = Path("copy.db")


class Stopped(Exception):
    pass


def stop():
    raise Stopped


def folder():
    return {path.name: path.read_bytes() for path in Path().iterdir() if "chain" not in path.name}


def test_the_tables_are_the_apis_objects(user, connect):
    user.store("007", namespace="1e3", agent_id="1", expires_at="2999-01-01", importance=0.9)
    user.store_many(3)
    connect(page_size=2).sync(FILE)

    assert table(FILE, "memories") == user.page()["memories"]
    assert table(FILE, "namespaces") == user.page("namespaces")["namespaces"]
    assert query(FILE, "PRAGMA application_id") == [(int.from_bytes(b"MEMS"),)]
    assert query(FILE, "PRAGMA user_version") == [(1,)]
    assert (list(folder()), FILE.stat().st_mode & 0o777) == ([FILE.name], 0o600)


@pytest.mark.parametrize("page_size", [1, 500])
def test_a_later_sync_fetches_only_what_changed(user, connect, page_size):
    for name in "abcd":
        user.store(name, namespace=name)
    connect(page_size=page_size).sync(FILE)
    user.delete("a")
    user.store("b", namespace="c")
    report = connect(page_size=page_size).sync(FILE)

    assert (report.received, report.deleted, report.resynced) == (1, 1, False)
    assert (held(FILE), counts(FILE)) == (user.rows(), {"a": 0, "b": 0, "c": 2, "d": 1})


def test_a_filtered_copy_follows_moves_in_and_out(user, connect):
    user.store("leaves", namespace="work")
    user.store("comes", namespace="home")
    connect().sync(FILE, "work")
    user.store("leaves", namespace="home")
    user.store("comes", namespace="work")
    connect().sync(FILE, "work")

    assert (held(FILE), counts(FILE)) == (user.rows("work"), {"work": 1})


def test_an_interrupted_sync_goes_on_where_it_stopped(user, connect, wire):
    for name in "abcde":
        user.store(name)
    wire.on_request("/memories", 3, stop)
    with pytest.raises(Stopped):
        connect(page_size=2).sync(FILE)
    assert query(FILE, "SELECT caught_up_at FROM sync_source") == [(None,)]
    user.store("e", blob_id="falls out of the walk")

    assert connect(page_size=2).sync(FILE).received == 1
    assert held(FILE) == user.rows()


def test_a_page_that_cannot_be_written_leaves_its_cursor_behind(user, connect):
    connect().sync(FILE)
    user.store("a")
    user.store("b")
    query(
        FILE,
        "CREATE TRIGGER full BEFORE INSERT ON memories WHEN new.memory_id = 'b'"
        " BEGIN SELECT raise(FAIL, 'disk full'); END",
    )
    with pytest.raises(errors.SyncFileError, match="disk full"):
        connect().sync(FILE)
    assert held(FILE) == {}

    query(FILE, "DROP TRIGGER full")
    connect().sync(FILE)
    assert held(FILE) == user.rows()


@pytest.mark.parametrize(
    ("route", "number"), [("/memories", 2), ("/memories", 4), ("/namespaces", 2)]
)
def test_the_old_copy_stays_until_the_new_one_is_whole(service, user, connect, wire, route, number):
    for name in "abcde":
        user.store(name, namespace=name)
    connect(page_size=2).sync(FILE)
    query(FILE, "CREATE INDEX mine ON memories (size)")
    old = held(FILE), counts(FILE)
    user.delete("a")
    user.store("f", namespace="b")
    service.pass_time(days=31)

    wire.on_request(route, number, stop)
    with pytest.raises(Stopped):
        connect(page_size=2).sync(FILE)
    assert (held(FILE), counts(FILE)) == old

    assert connect(page_size=2).sync(FILE).resynced
    assert (held(FILE), counts(FILE)) == (user.rows(), {"b": 2, "c": 1, "d": 1, "e": 1})
    assert query(FILE, "SELECT count(*) FROM sqlite_master WHERE name = 'mine'") == [(1,)]
    assert not connect().sync(FILE).resynced


def test_a_resync_during_a_resync_drops_what_was_gathered(service, user, connect, wire):
    for name in "abc":
        user.store(name)
    connect().sync(FILE)
    service.operate("resync")

    def lose_a_row_without_trace():
        user.delete("a")
        service.db.execute("DELETE FROM memory_api.feed WHERE deleted")
        service.operate("resync")

    wire.on_request("/memories", 3, lose_a_row_without_trace)
    connect(page_size=2).sync(FILE)
    assert set(held(FILE)) == {"b", "c"}


def test_a_cursor_that_the_server_refuses_or_did_not_give_leads_to_a_new_copy(user, connect):
    user.store()
    connect().sync(FILE)
    query(FILE, "UPDATE sync_cursors SET cursor = 'damaged'")
    assert connect().sync(FILE).resynced

    elsewhere = connect(url="http://127.0.0.1:2")
    assert [elsewhere.sync(FILE).resynced for _ in range(2)] == [True, False]
    assert held(FILE) == user.rows()


def test_a_reader_in_a_transaction_does_not_block_a_sync(user, connect):
    connect().sync(FILE)
    with closing(sqlite3.connect(FILE)) as reader:
        reader.execute("BEGIN")
        assert reader.execute("SELECT * FROM memories").fetchall() == []
        user.store()
        connect().sync(FILE)
    assert held(FILE) == user.rows()


@pytest.mark.parametrize("journal", ["WAL", "DELETE"])
def test_another_owners_or_filters_copy_is_refused_untouched(service, user, connect, journal):
    user.store()
    connect().sync(FILE)
    query(FILE, f"PRAGMA journal_mode = {journal}")
    before = folder()
    other = service.new_user()

    with pytest.raises(errors.SyncFileError, match=user.owner):
        connect(DelegateKey(bytes(other.key).hex(), other.account_id)).sync(FILE)
    with pytest.raises(errors.SyncFileError, match="all namespaces, not the namespace 'work'"):
        connect().sync(FILE, "work")
    assert folder() == before


def test_a_file_that_is_not_ours_is_refused_untouched(connect):
    Path("notes.txt").write_text("Dear diary")
    Path("newline").write_text("\n")
    query("lookalike.db", "CREATE TABLE memories (memory_id)")
    with closing(sqlite3.connect("live.db")) as db:
        db.executescript("PRAGMA journal_mode = WAL; CREATE TABLE theirs (x)")
        for suffix in ("", "-wal"):
            shutil.copy(f"live.db{suffix}", f"crashed.db{suffix}")
    connect().sync("later.db")
    query("later.db", "PRAGMA user_version = 2")
    before = folder()

    for name in ("notes.txt", "newline", "lookalike.db", "live.db", "crashed.db", "later.db"):
        with pytest.raises(errors.SyncFileError, match=r"not a sync file|later release"):
            connect().sync(name)
    assert folder() == before


def test_a_kill_in_the_middle_of_a_checkpoint_is_recovered(user, connect):
    user.store_many(300)
    with connect().replica(FILE) as replica:
        replica.sync()
        for suffix in ("", "-wal"):
            shutil.copy(f"{FILE}{suffix}", f"killed.db{suffix}")
    # A checkpoint writes the first page first, with a length that the file does not have yet.
    with Path("killed.db").open("r+b") as killed:
        killed.write(FILE.read_bytes()[:4096])

    assert connect().sync("killed.db").received == 0
    assert held("killed.db") == user.rows()


@pytest.mark.parametrize("name", ["a b?c#d%41.db", ":memory:", "família.db"])
def test_an_empty_file_of_any_name_is_taken(user, connect, name):
    user.store()
    Path(name).touch()
    assert [connect().sync(name).received for _ in range(2)] == [1, 0]


def test_a_first_sync_that_fails_leaves_no_file(connect):
    with pytest.raises(errors.WrongOwner):
        connect(owner="0x1").sync(FILE)
    with pytest.raises(errors.ConfigurationError):
        connect().sync(FILE, "")
    assert folder() == {}


def test_only_one_sync_writes_a_file_at_a_time(connect):
    Path("link.db").symlink_to(FILE)
    with connect().replica(FILE), pytest.raises(errors.SyncFileError, match="Another process"):
        connect().sync("link.db")


def test_a_file_of_format_1_still_opens(user, connect):
    """The dump is of a file that the first release wrote. It must never be changed."""
    dump = Path(__file__).with_name("format_1.sql").read_text()
    with closing(sqlite3.connect(FILE)) as db:
        db.executescript(dump)
    query(FILE, "UPDATE sync_source SET owner = ?", user.owner)
    assert len(held(FILE)) == 1
    user.store()

    connect().sync(FILE)
    assert held(FILE) == user.rows()
