-- Single expressions, which PostgreSQL inlines into the statements that call them.

-- Shared by every release, as the triggers are.
CREATE OR REPLACE FUNCTION memory_api.clock() RETURNS timestamptz
LANGUAGE sql VOLATILE AS 'SELECT clock_timestamp()';

-- How long tombstones are kept, and so how old a cursor may be. In hours: a day's length depends
-- on the session's time zone.
CREATE FUNCTION routines.retention() RETURNS interval
LANGUAGE sql IMMUTABLE AS $$SELECT interval '720 hours'$$;

CREATE FUNCTION routines.own_transaction() RETURNS bigint
LANGUAGE sql STABLE AS 'SELECT pg_current_xact_id()::text::bigint';

CREATE FUNCTION routines.owner_key(address text) RETURNS bigint
LANGUAGE sql IMMUTABLE AS 'SELECT hashtextextended(address, 0)';

CREATE FUNCTION routines.name_key(owner_id bigint, name text) RETURNS bigint
LANGUAGE sql IMMUTABLE AS 'SELECT hashtextextended(name, owner_id)';

-- The nearest time that RFC 3339 can spell: a column also accepts infinity, and years BC.
CREATE FUNCTION routines.within_rfc3339(moment timestamptz) RETURNS timestamptz
LANGUAGE sql IMMUTABLE AS $$
    SELECT timestamptz_smaller(
        timestamptz_larger(moment, '0001-01-01 00:00:00+00'), '9999-12-31 23:59:59+00')
$$;

CREATE FUNCTION routines.within_integer(value bigint) RETURNS integer
LANGUAGE sql IMMUTABLE AS 'SELECT int8smaller(int8larger(value, -2147483648), 2147483647)::integer';

-- UTC, with the shortest exact fraction of 0, 3 or 6 digits, as the relayer prints it.
CREATE FUNCTION routines.rfc3339(moment timestamptz) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT replace(replace(
        to_char(moment AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"') COLLATE "C",
        '000Z', 'Z'), '.000Z', 'Z')
$$;

CREATE FUNCTION routines.json_text(value text) RETURNS text
LANGUAGE sql STABLE AS $$SELECT coalesce(to_json(value)::text, 'null')$$;

-- The shortest text that reads back as the same real, if extra_float_digits is above zero.
CREATE FUNCTION routines.json_real(value real) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN value IS NULL OR abs(value) >= 'Infinity' THEN 'null'
                WHEN value = trunc(value) AND abs(value) < 1e6 THEN value::text || '.0'
                ELSE value::text END
$$;

CREATE FUNCTION routines.render_tombstone(
    memory_id text, namespace text, deleted_at timestamptz
) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT concat('{"memory_id":', to_json(memory_id), ',"namespace_id":', to_json(namespace),
                  ',"deleted_at":"', routines.rfc3339(deleted_at), '"}')
$$;

-- A memory that has lapsed since it was published is shown as expired.
CREATE FUNCTION routines.shown_at(
    moment timestamptz, rendered text, expired boolean, expires_at timestamptz
) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN NOT expired AND expires_at < moment
                THEN left(rendered, -length('active"}')) || 'expired"}' ELSE rendered END
$$;
