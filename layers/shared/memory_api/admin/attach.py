"""Connects a relayer's tables to the feed while the relayer runs, and lets them go again."""

import time
from functools import partial
from typing import Any

from psycopg import sql
from psycopg.types.json import Jsonb

from memory_api.admin.database import go_on_rechecking, migrate, publish_outbox, relayer_fault
from memory_api.admin.step import STATEMENT_SECONDS, STEP_SECONDS, OperatorError, Step
from memory_api.db import locks
from memory_api.db.connection import Connection, Database
from memory_api.feed import scans
from memory_api.relayer.inspection import Inspection, inspect, our_triggers

# The last pass finds rows that were deleted while an earlier attachment was off.
PASSES: list[scans.ScanName] = ["relayer rows", "relayer tombstones", "feed rows"]

# Waits for any copying and publishing that is under way, keeps more from starting, and clears the
# recorded faults. That can be slow, so it runs before the relayer's table is locked.
_LEAVE_THE_OLD_LINK = """
    SELECT FROM memory_api.state FOR UPDATE;
    LOCK memory_api.owners IN EXCLUSIVE MODE;
    DELETE FROM memory_api.incidents WHERE kind <> 'truncated'
"""
_IS_INSTALLED = "SELECT to_regnamespace('memory_api') IS NOT NULL"
_FOLLOWED = "SELECT relayer_table, (parse_ident(relayer_table))[1] FROM memory_api.state"
# No client has read the feed of an owner whose id is `unserved_from` or more, so their rows can
# keep their original times. From this commit on, the relayer's owners get 503 until the copy ends.
_BEGIN_COPY = """
    UPDATE memory_api.state SET attachment = 'copying', copy_progress = %s,
        unserved_from = (SELECT coalesce(max(id), 0) + 1 FROM memory_api.owners),
        half_filled = routines.half_filled_owners()
"""
# Whether an earlier copy finished. If so, a recheck is enough, and no owner waits for a new copy.
_WAS_WHOLE = """
    SELECT FROM memory_api.state
    WHERE attachment IN ('attached', 'detached') AND relayer_table IS NOT NULL
      AND isempty(half_filled) IS NOT FALSE
"""
_BEGIN_MENDING = """
    UPDATE memory_api.state SET attachment = 'attached'; SELECT routines.begin_recheck()
"""
_LINK = "CALL routines.link_relayer(%s, %s)"
_LACKS_TRIGGERS = "SELECT EXISTS (SELECT FROM routines.unwatched(%s::regclass))"
_ESTIMATE = """
    SELECT sum(reltuples) FILTER (WHERE reltuples > 0)::bigint FROM pg_class
    WHERE oid IN (to_regclass(%s), to_regclass(%s))
"""
_END_COPY = """
    UPDATE memory_api.state
    SET attachment = %s, copy_progress = NULL, unserved_from = NULL, half_filled = NULL
"""
_HAS_BEEN_FILLED = """
    SELECT attachment IN ('attached', 'copying')
           OR 'relayer_detached' IN (SELECT routines.relayer_faults()), relayer_table
    FROM memory_api.state FOR UPDATE
"""
_DETACHED = """
    UPDATE memory_api.state SET attachment = 'detached', copy_progress = NULL, unserved_from = NULL,
        half_filled = routines.half_filled_owners()
"""
# While detached, the table is still consulted, to refuse an owner whose first rows arrive then.
_KEEP_THE_NAME = "UPDATE memory_api.state SET relayer_table = %s"
_RECORD_FAULT = "INSERT INTO memory_api.incidents VALUES ('relayer_detached', memory_api.clock())"
# With no table linked, the copy's last pass finds each of the relayer's memories deleted.
_BEGIN_WITHDRAWAL = "UPDATE memory_api.state SET attachment = 'copying', copy_progress = %s"


def attach(
    database: Database, schema: str | None = None, begun: dict[str, Any] | None = None
) -> Step:
    """Run again after an interruption, it goes on from the last batch."""
    if begun is None:
        begun = _begin(database, schema)
    with database.connection(STATEMENT_SECONDS) as connection:
        deadline = time.monotonic() + STEP_SECONDS
        while progress := locks.in_short_tries(connection, partial(copy_batch, connection)):
            if time.monotonic() > deadline:
                activity = f"Copying {PASSES[progress['pass']]}"
                return Step({}, {"begun": begun}, activity, progress["rows"], begun["estimate"])
    if go_on_rechecking(database):
        return Step({}, {"begun": begun}, "Rechecking owners")
    with database.connection(STATEMENT_SECONDS) as connection:
        # The planner should know the feed's size before the first page is read.
        connection.execute("ANALYZE memory_api.feed, memory_api.namespaces, memory_api.owners")
        [(memories, owners)] = connection.execute(
            "SELECT coalesce(sum(memory_count), 0)::bigint, count(DISTINCT owner_id)"
            " FROM memory_api.namespaces WHERE memory_count > 0"
        )
    if fault := relayer_fault(database):
        raise OperatorError(fault)
    return Step({"memories": memories, "owners": owners, "warnings": begun["warnings"]})


def detach(
    database: Database, for_good: bool = False, removed: dict[str, Any] | None = None
) -> Step:
    """Leaves a lost link, unless `for_good` takes the relayer's memories out of the feed."""
    if removed is None:
        publish_outbox(database)
    with database.connection(STATEMENT_SECONDS) as connection:
        removed = removed or locks.in_short_tries(
            connection, partial(_remove, connection, for_good)
        )
        deadline = time.monotonic() + STEP_SECONDS
        withdraw = partial(copy_batch, connection, "detached")
        while for_good and (progress := locks.in_short_tries(connection, withdraw)):
            if time.monotonic() > deadline:
                resume = {"for_good": True, "removed": removed}
                return Step({}, resume, "Removing the relayer's memories", progress["rows"])
    return Step(removed)


def attachable(connection: Connection, schema: str | None) -> Inspection:
    found = inspect(connection, schema)
    if found.problems:
        raise OperatorError("\n  - ".join(["Nothing was changed, because:", *found.problems]))
    return found


def refuse_a_second_table(followed: str | None, found: Inspection) -> None:
    if followed != found.entries:
        raise OperatorError(f"The feed already follows {followed}. Run `detach` first.")


def _begin(database: Database, schema: str | None) -> dict[str, Any]:
    followed = followed_schema = None
    # On a first attach, our schema is not created until the relayer's tables have passed.
    if database.call(_IS_INSTALLED):
        migrate(database)
        with database.connection(STATEMENT_SECONDS) as connection:
            [(followed, followed_schema)] = connection.execute(_FOLLOWED)
    with database.connection(STATEMENT_SECONDS) as connection:
        found = attachable(connection, schema or followed_schema)
    migrate(database)
    is_linked = followed is not None and relayer_fault(database) is None
    if is_linked:
        refuse_a_second_table(followed, found)
    needs_triggers = not is_linked or database.call(_LACKS_TRIGGERS, found.entries)
    with database.connection(STATEMENT_SECONDS) as connection:
        if needs_triggers:
            locks.in_short_tries(connection, partial(_install, connection, found))
        [(estimate,)] = connection.execute(_ESTIMATE, (found.entries, found.tombstones))
    return {"estimate": estimate, "warnings": found.warnings}


def _install(connection: Connection, found: Inspection) -> None:
    connection.execute(_LEAVE_THE_OLD_LINK)
    # A table that was renamed has taken our triggers with it.
    _drop_triggers(connection, keep_on=found.entries)
    connection.execute("CALL routines.watch(%s)", (found.entries,))
    if connection.execute(_WAS_WHOLE).rowcount:
        connection.execute(_BEGIN_MENDING)
        connection.execute(_LINK, (found.entries, found.tombstones))
    else:
        begin_copy(connection, found.entries, found.tombstones)


def _remove(connection: Connection, for_good: bool) -> dict[str, Any]:
    [(was_filled, followed)] = connection.execute(_HAS_BEEN_FILLED)
    connection.execute(_LEAVE_THE_OLD_LINK)
    tables = _drop_triggers(connection)
    connection.execute(_DETACHED)
    connection.execute(_LINK, (None, None))
    if not for_good:
        connection.execute(_KEEP_THE_NAME, (followed,))
    if was_filled and for_good:
        last_pass = {"pass": len(PASSES) - 1, "after": None, "rows": 0}
        connection.execute(_BEGIN_WITHDRAWAL, (Jsonb(last_pass),))
    elif was_filled:
        connection.execute(_RECORD_FAULT)
    return {"tables": tables, "was_filled": was_filled}


def _drop_triggers(connection: Connection, keep_on: str | None = None) -> list[str]:
    """Returns the tables that had any."""
    triggers = [each for each in our_triggers(connection) if each[0] != keep_on]
    for table, trigger in triggers:
        drop = sql.SQL("DROP TRIGGER {} ON {}")
        connection.execute(drop.format(sql.Identifier(trigger), sql.SQL(table)))
    return sorted({table for table, _ in triggers})


def begin_copy(connection: Connection, entries: str, tombstones: str | None) -> None:
    connection.execute(_BEGIN_COPY, (Jsonb({"pass": 0, "after": None, "rows": 0}),))
    connection.execute(_LINK, (entries, tombstones))


def copy_batch(connection: Connection, goal: str = "attached") -> dict[str, Any] | None:
    """Copy one batch and save the position with it. None once there is nothing left."""
    [(attachment, progress, unserved_from, table)] = connection.execute(
        "SELECT attachment, copy_progress, unserved_from, relayer_table"
        " FROM memory_api.state FOR UPDATE"
    )
    heading = "attached" if table else "detached"
    if (attachment, heading) == (goal, goal):
        return None
    if (attachment, heading) != ("copying", goal):
        raise OperatorError("Another `attach` or `detach` ran before this one could finish.")

    scan = PASSES[progress["pass"]]
    if batch := scans.next_batch(connection, scan, progress["after"], unserved_from):
        copy = "copy_tombstones" if scan == "relayer tombstones" else "publish_pairs"
        connection.execute(f"SELECT routines.{copy}(%b, %b)", (batch.owners, batch.ids))
        progress |= {"after": batch.position, "rows": progress["rows"] + len(batch.ids)}
    elif scan != PASSES[-1]:
        progress |= {"pass": progress["pass"] + 1, "after": None}
    else:
        connection.execute(_END_COPY, (goal,))
        return None
    connection.execute("UPDATE memory_api.state SET copy_progress = %s", (Jsonb(progress),))
    return dict(progress)
