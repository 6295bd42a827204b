"""Whether a database's relayer tables can be attached, and if not, exactly why."""

from typing import NamedTuple

from memory_api.db.connection import Connection

# The relayer's migration that makes `updated_at` NOT NULL. The columns below all come before it.
OLDEST_MIGRATION = "019"


class Column(NamedTuple):
    # Those that we can serve. The first is the one that we recommend.
    types: tuple[str, ...]
    required: bool = False


_TEXT = ("text", "character varying")
_WHOLE_NUMBER = ("bigint", "integer", "smallint", "numeric")
_TIME = ("timestamp with time zone",)
ENTRIES = {
    "id": Column(_TEXT, required=True),
    "owner": Column(_TEXT, required=True),
    "namespace": Column(_TEXT),
    "blob_id": Column(_TEXT),
    "blob_size_bytes": Column(_WHOLE_NUMBER),
    "created_at": Column(_TIME),
    "updated_at": Column(_TIME, required=True),
    "importance": Column(("double precision", "real", "numeric")),
    "agent_id": Column(_TEXT),
    "package_id": Column(_TEXT),
    "end_epoch": Column(_WHOLE_NUMBER),
    "expires_at": Column(_TIME),
}
TOMBSTONES = {
    "memory_id": Column(_TEXT, required=True),
    "owner": Column(_TEXT, required=True),
    "namespace": Column(_TEXT, required=True),
    "deleted_at": Column(_TIME, required=True),
}

_TABLE = """
    SELECT c.oid, format('%%I.%%I', n.nspname, c.relname),
           c.relkind IN ('r', 'p'),
           pg_has_role(c.relowner, 'USAGE'), c.relowner::regrole::text, current_user::regrole::text,
           has_table_privilege(c.oid, 'SELECT'), row_security_active(c.oid)
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.oid = to_regclass(concat(quote_ident(%s) || '.', %s::text))
"""
_COLUMNS = """
    SELECT attname, format_type(atttypid, NULL), attnotnull FROM pg_attribute
    WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped
"""
_INDEXES = """
    SELECT ARRAY(SELECT pg_get_indexdef(indexrelid, n, true) FROM generate_series(1, indnkeyatts) n)
    FROM pg_index WHERE indrelid = %s AND indisvalid AND indpred IS NULL
"""
# The table, its partitions and its children.
TREE = """
    WITH RECURSIVE tree (member) AS (
        SELECT %s::regclass::oid
        UNION SELECT inhrelid FROM tree JOIN pg_inherits ON inhparent = member)
"""
_MEMBERS = f"{TREE} SELECT member, member::regclass::text FROM tree"
_FILLED_FROM_ELSEWHERE = f"""{TREE}
    SELECT member::regclass::text, member IN (SELECT ftrelid FROM pg_foreign_table) FROM tree
    WHERE member IN (
        SELECT srrelid FROM pg_subscription_rel UNION SELECT ftrelid FROM pg_foreign_table)
"""
_DATABASE = """
    SELECT quote_ident(current_database()), has_database_privilege(current_database(), 'CREATE'),
           current_setting('transaction_read_only')::boolean
"""
# A partition's are copies, which come and go with its parent's.
_OUR_TRIGGERS = """
    SELECT format('%s.%I', relnamespace::regnamespace, relname), tgname
    FROM pg_trigger JOIN pg_class ON pg_class.oid = tgrelid JOIN pg_proc ON pg_proc.oid = tgfoid
    WHERE pronamespace = 'memory_api'::regnamespace AND relnamespace <> pronamespace
      AND tgparentid = 0
"""


class Inspection(NamedTuple):
    """Table names are quoted and qualified."""

    entries: str
    tombstones: str | None
    problems: list[str]
    warnings: list[str]
    # Whether an index gives the rows in the order that they are copied in.
    ordered: bool = False


def inspect(connection: Connection, schema: str | None) -> Inspection:
    problems: list[str] = []
    warnings: list[str] = []
    entries = connection.execute(_TABLE, (schema, "vector_entries")).fetchone()
    if entries is None:
        where = f"in schema {schema}" if schema else "on the search path"
        problems.append(f"there is no table vector_entries {where} (see --schema)")
        return Inspection("vector_entries", None, problems, warnings)

    oid, name, is_table, owned, owner, role, _, hidden_rows = entries
    problems += _column_problems(connection, oid, name, ENTRIES)
    if any("has no column" in each or "NOT NULL" in each for each in problems):
        problems.append(f"the relayer must have run its migrations up to {OLDEST_MIGRATION}")
    problems += _database_problems(connection, role)
    for member, is_foreign in connection.execute(_FILLED_FROM_ELSEWHERE, (name,)):
        problems.append(
            f"{'another server' if is_foreign else 'logical replication'} fills {member}, and fires"
            " none of our triggers: attach to the database that the relayer writes to"
        )
    if not is_table:
        problems.append(f"{name} is not a table: give the --schema of the one that holds its rows")
    if not owned:
        problems.append(f"triggers need the rights of {name}'s owner: GRANT {owner} TO {role}")
    if hidden_rows:
        problems.append(f"row-level security may hide rows of {name} from {role}")
    if not _finds_ids(connection, oid):
        problems.append(f"{name} needs an index that begins with (id), or with (owner, id)")
    else:
        warnings += missing_indexes(connection, name)
    ordered = (["owner", "updated_at", "id"],) in connection.execute(_INDEXES, (oid,))
    if not ordered:
        warnings.append(f"{name} has no index on (owner, updated_at, id), so copying is slow")

    tombstones = connection.execute(_TABLE, (schema, "memory_tombstones")).fetchone()
    if tombstones is None:
        warnings.append("there is no table memory_tombstones, so no past deletions are copied")
        return Inspection(name, None, problems, warnings, ordered)
    oid, tombstones_name, *_, readable, _ = tombstones
    problems += _column_problems(connection, oid, tombstones_name, TOMBSTONES)
    if not readable:
        problems.append(f"deletions cannot be read: GRANT SELECT ON {tombstones_name} TO {role}")
    return Inspection(name, tombstones_name, problems, warnings, ordered)


def missing_indexes(connection: Connection, table: str) -> list[str]:
    """A child table inherits no index."""
    return [
        f"{name} is scanned for each batch of changes: CREATE INDEX CONCURRENTLY ON {name} (id)"
        for oid, name in connection.execute(_MEMBERS, (table,)).fetchall()
        if not _finds_ids(connection, oid)
    ]


def _finds_ids(connection: Connection, oid: int) -> bool:
    indexes = connection.execute(_INDEXES, (oid,))
    return any(columns[0] == "id" or columns[:2] == ["owner", "id"] for (columns,) in indexes)


def our_triggers(connection: Connection) -> list[tuple[str, str]]:
    """Each one's table and name, outside our own schema."""
    return connection.execute(_OUR_TRIGGERS).fetchall()


def _database_problems(connection: Connection, role: str) -> list[str]:
    [(database, may_create, read_only)] = connection.execute(_DATABASE)
    if read_only:
        return ["the connection is read-only: use the primary server, and a login that may write"]
    if not may_create:
        return [f"our schema cannot be created: GRANT CREATE ON DATABASE {database} TO {role}"]
    return []


def _column_problems(
    connection: Connection, oid: int, table: str, wanted: dict[str, Column]
) -> list[str]:
    found = {
        name: (kind, not_null) for name, kind, not_null in connection.execute(_COLUMNS, (oid,))
    }
    problems = []
    for column, (types, required) in wanted.items():
        if column not in found:
            problems.append(f"{table} has no column {column} ({types[0]})")
        elif found[column][0] not in types:
            problems.append(
                f"{table}.{column} is {found[column][0]}, and must be {' or '.join(types)}"
            )
        elif required and not found[column][1]:
            problems.append(f"{table}.{column} must be NOT NULL")
    return problems
