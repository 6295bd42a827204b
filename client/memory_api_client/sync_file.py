"""Opens the SQLite file that holds a copy, and refuses any file that is not one."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from memory_api_client.errors import SyncFileError

APPLICATION_ID = 0x4D454D53
FORMAT_VERSION = 1
SCHEMA = Path(__file__).with_suffix(".sql")

BUSY_SECONDS = 30
CACHE_KIB = 8 * 1024
# Ids are random, so each commit touches index pages all over. Rare checkpoints write them once.
CHECKPOINT_PAGES = 16_000


@contextmanager
def open_sync_file(path: Path) -> Iterator[sqlite3.Connection]:
    """For the one process that writes the file. Any number may read it meanwhile."""
    with _failures_named(str(path), sqlite3.Error), ExitStack() as held:
        with _failures_named(str(path), OSError):
            real = path.resolve()
            if not real.parent.is_dir():
                raise SyncFileError(f"There is no folder {path.parent}.")
            if real.exists() and not _is_ours_or_empty(real):
                raise SyncFileError(f"{path} is not a sync file, and was left alone. Name another.")
            held.enter_context(_sole_writer(real))
            if is_new := not real.exists():
                real.touch(0o600)
        db = held.enter_context(closing(sqlite3.connect(real, timeout=BUSY_SECONDS)))
        [(version,)] = db.execute("PRAGMA user_version")
        if version > FORMAT_VERSION:
            raise SyncFileError(f"{path} is from a later release (format {version}). Upgrade.")
        if version == 0:
            # Before WAL is turned on, so that the application id is in the main file at once.
            db.executescript(SCHEMA.read_text())
        try:
            yield db
        finally:
            if is_new and not db.execute("SELECT * FROM sync_source").fetchall():
                db.close()
                real.unlink()


def begin_writing(db: sqlite3.Connection) -> None:
    """This can change the file, so it waits until the file is known to be the right copy."""
    db.execute("PRAGMA journal_mode = WAL")
    # A power cut may undo the last pages, but each together with its cursor.
    db.execute("PRAGMA synchronous = NORMAL")
    db.execute(f"PRAGMA cache_size = -{CACHE_KIB}")
    db.execute(f"PRAGMA wal_autocheckpoint = {CHECKPOINT_PAGES}")


@contextmanager
def open_scratch() -> Iterator[sqlite3.Connection]:
    """A copy with no name, which spills to disk when large and is gone even after a kill."""
    with (
        _failures_named("a temporary file (set SQLITE_TMPDIR to move it)", sqlite3.Error),
        closing(sqlite3.connect("", check_same_thread=False)) as db,
    ):
        db.executescript(SCHEMA.read_text())
        db.execute("PRAGMA journal_mode = OFF")
        db.execute(f"PRAGMA cache_size = -{CACHE_KIB}")
        yield db


@contextmanager
def _sole_writer(path: Path) -> Iterator[None]:
    lock_file = Path(f"{path}-lock")
    lock_file.touch(0o600)
    opened = lock_file.stat()
    with closing(sqlite3.connect(lock_file, timeout=0, check_same_thread=False)) as lock:
        try:
            lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
            # The last holder may have removed the file since it was opened.
            is_ours = os.path.samestat(opened, lock_file.stat())
        except (sqlite3.OperationalError, FileNotFoundError):
            is_ours = False
        if not is_ours:
            raise SyncFileError(f"Another process is syncing {path}.")
        try:
            yield
        finally:
            with suppress(OSError):
                lock_file.unlink()


def _is_ours_or_empty(path: Path) -> bool:
    if not path.is_file():
        return False
    # Opened in the usual way, someone else's database could be recovered or checkpointed.
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro&immutable=1", uri=True)) as db:
        try:
            # After a kill during a checkpoint the file can look corrupt. This still reads its id.
            db.execute("PRAGMA writable_schema = ON")
            [(application_id,)] = db.execute("PRAGMA application_id")
        except sqlite3.DatabaseError:
            return False
    return application_id == APPLICATION_ID or path.stat().st_size == 0


@contextmanager
def _failures_named(name: str, kind: type[Exception]) -> Iterator[None]:
    try:
        yield
    except kind as error:
        raise SyncFileError(f"Cannot keep a copy in {name}: {error}.") from error
