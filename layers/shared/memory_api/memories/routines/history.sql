CREATE FUNCTION routines.version_cost(fields jsonb) RETURNS bigint
LANGUAGE sql IMMUTABLE AS 'SELECT octet_length(fields::text)::bigint';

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

-- A memory's versions and then those of each memory that it superseded and that is not deleted, newest
-- first, as many as fit in a reply. It is null if there is no such memory.
CREATE FUNCTION routines.memory_history(address text, command routines.read_history) RETURNS text
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off
AS $$
DECLARE
    room integer := routines.reply_room();
    moment timestamptz := memory_api.clock();
    most integer := command.most;
    listed record;
    rendered text;
    versions text[] := '{}';
    has_more boolean := false;
BEGIN
    IF routines.get_memories(address, (ARRAY[command.id], command.filter)) = '[]' THEN
        RETURN NULL;
    END IF;
    FOR listed IN
        WITH chain AS (
            SELECT found.* FROM routines.with_superseded(address, ARRAY[command.id]) wanted, LATERAL (
                SELECT id, number, version FROM memory_api.memories m WHERE id = wanted AND NOT routines.is_deleted(m) OFFSET 0
            ) found
        )
        SELECT id, each.version, each.version = chain.version AS is_current FROM chain, LATERAL (
            SELECT chain.version
            UNION ALL SELECT version FROM memory_api.memory_versions WHERE memory_id = chain.id
        ) each
        WHERE command.version IS NULL OR (id, each.version) = (command.id, command.version)
        ORDER BY id = command.id DESC, number DESC, each.version DESC
        OFFSET command.skipped LIMIT most + 1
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
