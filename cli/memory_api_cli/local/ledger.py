"""The local chain's state, in SQLite, so that commands can change it while it is being served."""

import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import click

from memory_api_common.addresses import random_address

EPOCH_MS = 14 * 86_400_000
FIRST_EPOCH = 47
MOST_KEYS = 20
LONGEST_LABEL_BYTES = 64

_SCHEMA = """
    PRAGMA journal_mode = WAL;
    CREATE TABLE IF NOT EXISTS accounts (
        id TEXT PRIMARY KEY, owner TEXT UNIQUE,
        active INTEGER DEFAULT 1, version INTEGER DEFAULT 1);
    CREATE TABLE IF NOT EXISTS keys (
        account_id TEXT, public_key BLOB, label TEXT, UNIQUE (account_id, public_key));
    CREATE TABLE IF NOT EXISTS blobs (
        owner TEXT, id TEXT, blob_id TEXT, end_epoch INTEGER, certified INTEGER,
        PRIMARY KEY (owner, id)) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS epochs (epoch INTEGER PRIMARY KEY, started_ms INTEGER);
"""


class LedgerError(click.ClickException):
    pass


class Blob(NamedTuple):
    blob_id: str
    end_epoch: int
    certified: bool = True


class Ledger:
    def __init__(self, path: Path) -> None:
        self._path = path
        with self._transaction() as db:
            db.executescript(_SCHEMA)
            db.execute("INSERT OR IGNORE INTO epochs VALUES (?, ?)", (FIRST_EPOCH, _now_ms()))

    def add_account(self, owner: str, account_id: str | None = None) -> str:
        account_id = account_id or random_address()
        with self._transaction() as db:
            try:
                db.execute("INSERT INTO accounts (id, owner) VALUES (?, ?)", (account_id, owner))
            except sqlite3.IntegrityError:
                raise LedgerError(f"{owner} already has an account") from None
        return account_id

    def add_key(self, account: str, public_key: bytes, label: str) -> None:
        if len(label.encode()) > LONGEST_LABEL_BYTES:
            raise LedgerError(f"A label holds at most {LONGEST_LABEL_BYTES} bytes")
        with self._changing(account) as (db, account_id):
            if len(self.keys(account_id)) >= MOST_KEYS:
                raise LedgerError(f"An account holds at most {MOST_KEYS} keys")
            try:
                db.execute("INSERT INTO keys VALUES (?, ?, ?)", (account_id, public_key, label))
            except sqlite3.IntegrityError:
                raise LedgerError("The account already has that key") from None

    def revoke_key(self, account: str, public_key: bytes) -> None:
        with self._changing(account) as (db, account_id):
            query = "DELETE FROM keys WHERE account_id = ? AND public_key = ?"
            if not db.execute(query, (account_id, public_key)).rowcount:
                raise LedgerError("The account has no such key")

    def set_active(self, account: str, active: bool) -> None:
        with self._changing(account) as (db, account_id):
            db.execute("UPDATE accounts SET active = ? WHERE id = ?", (active, account_id))

    def add_blobs(self, owner: str, blobs: Iterable[Blob]) -> None:
        with self._transaction() as db:
            rows = ((owner, random_address(), *blob) for blob in blobs)
            db.executemany("INSERT INTO blobs VALUES (?, ?, ?, ?, ?)", rows)

    def advance_epoch(self, epochs: int = 1) -> int:
        epoch = self.clock()[0] + epochs
        with self._transaction() as db:
            db.execute("INSERT INTO epochs VALUES (?, ?)", (epoch, _now_ms()))
        return epoch

    def accounts(self) -> list[sqlite3.Row]:
        return self._rows("SELECT * FROM accounts ORDER BY rowid")

    def account(self, id_or_owner: str) -> sqlite3.Row | None:
        rows = self._rows("SELECT * FROM accounts WHERE id = ? OR owner = ?", *[id_or_owner] * 2)
        return rows[0] if rows else None

    def keys(self, account_id: str) -> list[sqlite3.Row]:
        return self._rows("SELECT * FROM keys WHERE account_id = ? ORDER BY rowid", account_id)

    def blobs(self, owner: str, after: str, at_most: int) -> list[sqlite3.Row]:
        query = "SELECT * FROM blobs WHERE owner = ? AND id > ? ORDER BY id LIMIT ?"
        return self._rows(query, owner, after, at_most)

    def clock(self) -> tuple[int, int]:
        """The Walrus epoch, and its start in Unix milliseconds."""
        [(epoch, started_ms)] = self._rows("SELECT * FROM epochs ORDER BY epoch DESC LIMIT 1")
        return epoch, started_ms

    def _rows(self, query: str, *params: object) -> list[sqlite3.Row]:
        with self._transaction() as db:
            return db.execute(query, params).fetchall()

    @contextmanager
    def _changing(self, id_or_owner: str) -> Iterator[tuple[sqlite3.Connection, str]]:
        """Raises the account's version, as a change on Sui does, and gives its id."""
        if (account := self.account(id_or_owner)) is None:
            raise LedgerError(f"There is no account {id_or_owner}. See `memory-api chain list`.")
        with self._transaction() as db:
            db.execute("UPDATE accounts SET version = version + 1 WHERE id = ?", (account["id"],))
            yield db, account["id"]

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self._path, timeout=30)) as db, db:
            db.row_factory = sqlite3.Row
            db.execute("PRAGMA synchronous = OFF")
            yield db


def _now_ms() -> int:
    return int(time.time() * 1000)
