"""Calls the routines in `routines/`. Each takes an owner and a JSON request, in one round trip."""

from typing import Any

import msgspec

from memory_api.db.connection import database

Json = dict[str, Any]

# The largest memory has over 100,000 terms to index, and a function has ten seconds.
SLOWEST_SECONDS = 8


def look_up(routine: str, owner: str, request: Json) -> Any:
    """For a read by key, which is quick and may be repeated."""
    [(reply,)] = database().read(*_statement(routine, owner, request))
    return reply and msgspec.json.decode(reply)


def run(routine: str, owner: str, request: Json) -> Any:
    with database().connection(SLOWEST_SECONDS) as connection:
        [(reply,)] = connection.execute(*_statement(routine, owner, request)).fetchall()
    return reply and msgspec.json.decode(reply)


def _statement(routine: str, owner: str, request: Json) -> tuple[bytes, tuple[str, str]]:
    statement = f"SELECT memory_api.{routine}(%s, %s)".encode()
    return statement, (owner, msgspec.json.encode(request).decode())
