"""Reads a sync file as another program would."""

import sqlite3
from contextlib import closing


def query(path, statement, *params):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement, params).fetchall()


def held(path):
    """In the shape of `User.rows`."""
    rows = query(path, "SELECT memory_id, namespace_id, blob_id, size FROM memories")
    return {memory_id: tuple(rest) for memory_id, *rest in rows}


def counts(path):
    return dict(query(path, "SELECT name, memory_count FROM namespaces"))


def table(path, name):
    with closing(sqlite3.connect(path)) as db:
        db.row_factory = sqlite3.Row
        return [dict(row) for row in db.execute(f"SELECT * FROM {name} ORDER BY updated_at, 1")]
