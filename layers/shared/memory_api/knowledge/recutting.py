"""Cuts at their headings the items that were stored by a release which did not."""

import time
from contextlib import suppress
from uuid import UUID

import msgspec
import psycopg

from memory_api.db.commands import Command
from memory_api.db.connection import Database
from memory_api.search import indexing, passages

_RECUT = "SELECT routines.recut_item(%s, jsonb_populate_record(NULL::routines.recut_item, %s))"


class RecutItem(Command, frozen=True):
    id: UUID
    version: int
    passages: list[indexing.IndexedPassage]


def recut_items(database: Database, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    # A busy owner's turn comes again in the next round.
    with suppress(psycopg.errors.LockNotAvailable):
        while time.monotonic() < deadline and (
            uncut := database.call("SELECT routines.next_uncut_item()")
        ):
            owner, item_id, version, title, content = uncut
            has_headings = any(section.heading for section in passages.sections(content))
            cut = indexing.item(title, content, at_once=False) if has_headings else []
            recut = RecutItem(UUID(item_id), version, cut)
            database.call(_RECUT, owner, msgspec.json.encode(recut).decode())
