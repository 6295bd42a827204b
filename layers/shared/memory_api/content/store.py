"""Calls the routines in `routines/`. Each takes an owner and a JSON request, in one round trip."""

from typing import Any

import msgspec

from memory_api.db.connection import REQUEST_SECONDS, database

Json = dict[str, Any]

# The largest memory has over 100,000 terms to index. Other requests must report an outage quickly.
LARGE_REQUEST = 50_000
LARGE_REQUEST_SECONDS = 8


def look_up(routine: str, owner: str, request: Json) -> Any:
    """For a read by key, which is quick and may be repeated."""
    [(reply,)] = database().read(*_statement(routine, owner, request))
    return reply and msgspec.json.decode(reply)


def run(routine: str, owner: str, request: Json) -> Any:
    statement, params = _statement(routine, owner, request)
    seconds = LARGE_REQUEST_SECONDS if len(params[1]) > LARGE_REQUEST else REQUEST_SECONDS
    with database().connection(seconds) as connection:
        [(reply,)] = connection.execute(statement, params).fetchall()
    return reply and msgspec.json.decode(reply)


def _statement(routine: str, owner: str, request: Json) -> tuple[str, tuple[str, str]]:
    statement = f"SELECT memory_api.{routine}(%s, %s)"
    return statement, (owner, msgspec.json.encode(request).decode())
