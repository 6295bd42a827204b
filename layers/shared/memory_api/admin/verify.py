"""Compares the feed with its sources, and its rollups and shelves with it, while writers write."""

import time
from functools import partial
from typing import Any

import msgspec

from memory_api.admin.database import go_on_rechecking, publish_outbox, relayer_fault
from memory_api.admin.step import STATEMENT_SECONDS, STEP_SECONDS, OperatorError, Step
from memory_api.db import locks
from memory_api.db.connection import Connection, Database
from memory_api.feed import comparing, scans

MOST_EXAMPLES = 10
OWNERS_PER_BATCH = 100

_SCANS: list[scans.ScanName] = ["relayer rows", "agent rows", "feed rows"]

_WRONG_ROLLUPS = """
    SELECT id, address, ARRAY(SELECT name FROM routines.wrong_rollups(id)),
           ARRAY(SELECT DISTINCT routines.wrong_shelves(id))
    FROM memory_api.owners WHERE id > %s ORDER BY id LIMIT %s
"""
_STATE = """
    SELECT attachment, NOT isempty(half_filled),
           (SELECT 2 * sum(memory_count)::bigint FROM memory_api.namespaces)
    FROM memory_api.state
"""


class Progress(msgspec.Struct):
    scan: int = 0
    after: list[Any] | None = None
    checked: int = 0
    memories: int = 0
    namespaces: int = 0
    agents: int = 0
    examples: list[dict[str, str | None]] = []

    def note(self, example: dict[str, str | None]) -> None:
        if len(self.examples) < MOST_EXAMPLES:
            self.examples.append(example)


def verify(database: Database, repair: bool = False, so_far: dict[str, Any] | None = None) -> Step:
    if so_far is None:
        _refuse_faults(database)
        if go_on_rechecking(database):
            return Step({}, {"repair": repair}, "Rechecking owners")
        progress = Progress()
        publish_outbox(database)
    else:
        progress = msgspec.convert(so_far, Progress)
    with database.connection(STATEMENT_SECONDS) as connection:
        [(attachment, abandoned, expected)] = connection.execute(_STATE)
        if attachment == "copying" or abandoned:
            raise OperatorError("The copy is unfinished. Run `attach` to finish it.")

        deadline = time.monotonic() + STEP_SECONDS
        while progress.scan <= len(_SCANS):
            if time.monotonic() > deadline:
                resume = {"repair": repair, "so_far": msgspec.to_builtins(progress)}
                return Step({}, resume, "Comparing", progress.checked, expected)
            check = _check_memories if progress.scan < len(_SCANS) else _check_rollups
            progress.after = check(connection, progress, repair)
            if progress.after is None:
                progress.scan += 1
    _refuse_faults(database)

    return Step(
        {
            "memories": progress.memories,
            "namespaces": progress.namespaces,
            "agents": progress.agents,
            "examples": progress.examples,
            "detached": attachment == "detached",
        }
    )


def _refuse_faults(database: Database) -> None:
    if fault := relayer_fault(database):
        raise OperatorError(fault)


def _check_memories(connection: Connection, progress: Progress, repair: bool) -> list[Any] | None:
    scan = _SCANS[progress.scan]
    batch = locks.in_short_tries(
        connection, partial(scans.next_batch, connection, scan, progress.after)
    )
    if batch is None:
        return None
    different = comparing.different(connection, batch.owners, batch.ids, scan == "feed rows")
    progress.checked += len(batch.ids)
    progress.memories += len(different)
    for owner, memory_id in different:
        progress.note({"owner": owner, "memory_id": memory_id})
    if repair and different:
        owners, ids = map(list, zip(*different, strict=True))
        connection.execute("SELECT routines.publish_pairs(%b, %b)", (owners, ids))
    return batch.position


def _check_rollups(connection: Connection, progress: Progress, repair: bool) -> list[Any] | None:
    [after] = progress.after or [0]
    owners = connection.execute(_WRONG_ROLLUPS, (after, OWNERS_PER_BATCH)).fetchall()
    for _, address, names, agents in owners:
        progress.namespaces += len(names)
        for name in names:
            progress.note({"owner": address, "namespace": name})
        if repair and names:
            connection.execute("CALL routines.repair_rollups(%s)", (address,))
        progress.agents += len(agents)
        for agent_id in agents:
            progress.note({"owner": address, "agent_id": agent_id})
        if repair and agents:
            connection.execute("CALL routines.repair_shelves(%s)", (address,))
    return [owners[-1][0]] if owners else None
