CREATE FUNCTION routines.version_cost(fields jsonb) RETURNS bigint
LANGUAGE sql IMMUTABLE AS 'SELECT octet_length(fields::text)::bigint';

-- The versions of a working state that restart snapshots can still restore.
CREATE FUNCTION routines.snapshotted_versions(state_id text) RETURNS SETOF jsonb
LANGUAGE sql STABLE SET enable_seqscan = off SET enable_bitmapscan = on AS $$
    SELECT metadata->'state_version' FROM memory_api.memories m
    WHERE metadata <> '{}' AND metadata @> jsonb_build_object('state_id', state_id)
      AND metadata ? 'state_version' AND deleted_at IS NULL AND routines.unexpired(m, memory_api.clock())
      AND corpus IS NOT DISTINCT FROM (SELECT corpus FROM memory_api.memories WHERE id = state_id)
$$;

-- Drops all but a memory's newest earlier versions, and returns the bytes that this frees. Those
-- that a snapshot needs stay too, unless none is to be kept.
CREATE FUNCTION routines.trim_history(id text, kept integer) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    freed bigint;
BEGIN
    WITH dropped AS (
        DELETE FROM memory_api.memory_versions WHERE memory_id = id AND version <= (
            SELECT version FROM memory_api.memory_versions WHERE memory_id = id
            ORDER BY version DESC OFFSET kept LIMIT 1)
          AND (kept = 0 OR to_jsonb(version) NOT IN (SELECT routines.snapshotted_versions(id)))
        RETURNING fields
    )
    SELECT coalesce(sum(routines.version_cost(fields)), 0) INTO freed FROM dropped;
    RETURN freed;
END $$;

-- Returns the bytes that it adds. An import chooses the `number`.
CREATE FUNCTION routines.keep_version(memory memory_api.memories, fields jsonb, number bigint)
RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    most_versions CONSTANT integer := 50;
BEGIN
    INSERT INTO memory_api.memory_versions VALUES (
        coalesce(number, nextval('memory_api.memories_number_seq')), memory.corpus,
        (fields->'version')::integer, memory.id, fields);
    RETURN routines.version_cost(fields) - routines.trim_history(memory.id, most_versions);
END $$;

-- These memories, and all that they superseded, at any remove.
CREATE FUNCTION routines.with_superseded(address text, ids text[]) RETURNS SETOF text
LANGUAGE sql STABLE AS $$
    WITH RECURSIVE chain (id) AS (
        SELECT unnest(ids)
        UNION
        SELECT older.id FROM chain, LATERAL (
            SELECT id FROM memory_api.memories
            WHERE superseded_by = chain.id AND owner IS NOT DISTINCT FROM address OFFSET 0
        ) older
    )
    SELECT id FROM chain
$$;

-- One version's text, while the memory is readable and its history has that version.
CREATE FUNCTION routines.content_of_version(address text, request jsonb) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN m.version = (request->'version')::bigint THEN to_jsonb(content) ELSE (
        SELECT fields->'content' FROM memory_api.memory_versions
        WHERE memory_id = m.id AND version = (request->'version')::bigint) END::text
    FROM memory_api.memories m
    WHERE id = request->>'id' AND owner = address AND routines.status_of(m, NULL) <> 'deleted'
$$;

-- A memory's versions and then those of each memory that it superseded, newest first, as many as
-- fit in a reply. It is null if there is no such memory.
CREATE FUNCTION routines.memory_history(address text, request jsonb) RETURNS text
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off
AS $$
DECLARE
    room integer := routines.reply_room();
    moment timestamptz := memory_api.clock();
    most integer := request->'limit';
    listed record;
    rendered text;
    versions text[] := '{}';
    has_more boolean := false;
BEGIN
    IF routines.get_memory(address, request) IS NULL THEN
        RETURN NULL;
    END IF;
    FOR listed IN
        WITH chain AS (
            SELECT found.* FROM routines.with_superseded(address, ARRAY[request->>'id']) wanted, LATERAL (
                SELECT id, number, version FROM memory_api.memories WHERE id = wanted OFFSET 0
            ) found
        )
        SELECT id, each.version, each.version = chain.version AS is_current FROM chain, LATERAL (
            SELECT chain.version
            UNION ALL SELECT version FROM memory_api.memory_versions WHERE memory_id = chain.id
        ) each
        ORDER BY id = request->>'id' DESC, number DESC, each.version DESC
        OFFSET (request->'offset')::integer LIMIT most + 1
    LOOP
        SELECT jsonb_build_object('id', id, 'status', CASE WHEN listed.is_current
                                  THEN routines.status_of(m, moment) ELSE 'edited' END)
               || CASE WHEN listed.is_current THEN routines.version_fields(m) ELSE (
                      SELECT fields FROM memory_api.memory_versions
                      WHERE memory_id = listed.id AND version = listed.version) END
        INTO rendered FROM memory_api.memories m WHERE id = listed.id;
        room := room - octet_length(rendered);
        has_more := cardinality(versions) = most OR (room < 0 AND versions <> '{}');
        EXIT WHEN has_more;
        versions := array_append(versions, rendered);
    END LOOP;
    RETURN format('[[%s],%s]', array_to_string(versions, ','), has_more::text);
END $$;
