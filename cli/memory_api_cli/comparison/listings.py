"""Compares all that two servers list for one owner, while the owner goes on writing.

The two are read one after the other, so a write can make them look different. If anything does,
both are read again. It is a fault only if it differs both times while our side stood still, since
the relayer's second reading then fell between two equal readings of ours.
"""

import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, get_args

import msgspec
from msgspec.structs import replace

from memory_api_cli.comparison.rules import Item, Listing, is_agents_memory, judge
from memory_api_cli.comparison.sides import Side
from memory_api_client.replica import OnProgress
from memory_api_client.sync_file import open_scratch

LISTINGS: tuple[Listing, ...] = get_args(Listing)
# Each side keeps an account's keys for 30 s, so a change reaches them at different times.
AGENTS_CACHE_SECONDS = 31.0

# A row for each item of each reading, kept on disk so that memory does not grow with the owner.
_CREATE = "CREATE TABLE readings (listing, id, relayer_1, here_1, relayer_2, here_2)"
_SIDE_BY_SIDE = """
    SELECT listing, id, max(relayer_1), max(here_1), max(relayer_2), max(here_2)
    FROM readings GROUP BY listing, id ORDER BY listing, id
"""

Watch = Callable[[Side], AbstractContextManager[OnProgress]]


@dataclass
class Difference:
    id: str
    # Only the fields that differ. None if that side does not list the item.
    relayer: Item
    here: Item


@dataclass
class Tally:
    relayer: int = 0
    here: int = 0
    faults: int = 0
    # They differed at the second reading, but were being written, so nothing can be said.
    changing: int = 0
    intended: Counter[str] = field(default_factory=Counter)
    differences: list[Difference] = field(default_factory=list)


def compare_listings(relayer: Side, here: Side, limit: int, watch: Watch) -> dict[Listing, Tally]:
    """Each tally counts all faults, and lists up to `limit` of them."""
    with open_scratch() as db:
        db.execute(_CREATE)
        for side in (relayer, here):
            _read(db, side, f"{side.name}_1", watch)
        first_ended = time.monotonic()
        tallies = _tally(db, limit, read_twice=False)
        if not any(tally.faults for tally in tallies.values()):
            return tallies
        if tallies["agents"].faults:
            time.sleep(max(first_ended + AGENTS_CACHE_SECONDS - time.monotonic(), 0))
        # From the start again, since a relayer's cursor skips a write that commits late.
        for side in (relayer, here):
            _read(db, side, f"{side.name}_2", watch)
        return _tally(db, limit, read_twice=True)


def _read(db: sqlite3.Connection, side: Side, column: str, watch: Watch) -> None:
    with side.blamed(), watch(side) as on_progress, db:
        db.executemany(
            f"INSERT INTO readings (listing, id, {column}) VALUES (?, ?, ?)",
            (
                (listing, key, msgspec.json.encode(item))
                for listing, key, item in _items(side, on_progress)
            ),
        )


def _items(side: Side, on_progress: OnProgress) -> Iterator[tuple[Listing, str, object]]:
    for agent in side.client.agents():
        yield "agents", agent.sui_address, agent
    # The relayer cannot know of agents' memories, so they are taken out of our totals.
    counts, sizes = Counter[str](), Counter[str]()
    for memory in side.client.memories(on_progress=on_progress):
        yield "memories", memory.memory_id, memory
        if side.name == "here" and is_agents_memory(memory.blob_id):
            counts[memory.namespace_id] += 1
            sizes[memory.namespace_id] += memory.size
    for each in side.client.namespaces():
        count, size = each.memory_count - counts[each.id], each.storage_used - sizes[each.id]
        yield "namespaces", each.id, replace(each, memory_count=count, storage_used=size)


def _tally(db: sqlite3.Connection, limit: int, *, read_twice: bool) -> dict[Listing, Tally]:
    tallies = {listing: Tally() for listing in LISTINGS}
    for listing, key, *readings in db.execute(_SIDE_BY_SIDE):
        first, last = readings[:2], readings[2:] if read_twice else readings[:2]
        relayers, ours = map(_decoded, last)
        verdict, tally = judge(listing, relayers, ours), tallies[listing]
        tally.relayer += relayers is not None
        tally.here += ours is not None
        if not verdict.faults:
            if verdict.intended:
                tally.intended[verdict.intended] += 1
        elif _stood_still(first, last) and judge(listing, *map(_decoded, first)).faults:
            tally.faults += 1
            if len(tally.differences) < limit:
                shown = (_only(item, verdict.faults) for item in (relayers, ours))
                tally.differences.append(Difference(key, *shown))
        else:
            tally.changing += 1
    return tallies


def _stood_still(first: list[bytes | None], last: list[bytes | None]) -> bool:
    """Whether our item was the same in both readings. If we lack it, the relayer's must be."""
    (relayers_first, our_first), (relayers_last, our_last) = first, last
    return our_first == our_last and (our_last is not None or relayers_first == relayers_last)


def _decoded(reading: bytes | None) -> Item:
    return None if reading is None else msgspec.json.decode(reading)


def _only(item: Mapping[str, Any] | None, fields: tuple[str, ...]) -> Item:
    return None if item is None else {name: item[name] for name in fields if name in item}
