CREATE FUNCTION routines.get_memory(address text, request jsonb)
RETURNS text LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    wanted memory_api.memory_filter :=
        jsonb_populate_record(NULL::memory_api.memory_filter, request->'filter');
    moment timestamptz := memory_api.clock();
    memory memory_api.memories;
BEGIN
    SELECT * INTO memory FROM memory_api.memories WHERE id = request->>'id';
    IF memory.owner = address AND routines.matches(wanted, memory) THEN
        RETURN routines.memory_json(memory, moment);
    END IF;
    RETURN NULL;
END $$;

CREATE FUNCTION routines.get_memories(address text, request jsonb)
RETURNS text LANGUAGE sql STABLE AS $$
    SELECT format('[%s]', string_agg(routines.get_memory(address, request || jsonb_build_object('id', id)), ','))
    FROM jsonb_array_elements_text(request->'ids') AS id
$$;

-- The bytes of JSON that fit in a Lambda reply, where escaping can double them.
CREATE FUNCTION routines.reply_room() RETURNS integer LANGUAGE sql IMMUTABLE AS 'SELECT 2400000';

-- The numbered memories in order, as many as fit in a reply.
CREATE FUNCTION routines.memories_json(numbers bigint[]) RETURNS json
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    room integer := routines.reply_room();
    moment timestamptz := memory_api.clock();
    wanted bigint;
    memory text;
    memories text[] := '{}';
BEGIN
    FOREACH wanted IN ARRAY numbers LOOP
        SELECT routines.memory_json(m, moment) INTO memory
        FROM memory_api.memories m WHERE number = wanted;
        room := room - octet_length(memory);
        EXIT WHEN room < 0 AND memories <> '{}';
        memories := array_append(memories, memory);
    END LOOP;
    RETURN '[' || array_to_string(memories, ',') || ']';
END $$;

-- Memories in order of time, and the numbers of those and of one more, if there is one. With
-- `after`, it goes on from that place. Planned afresh, so that the filters in use choose the index.
CREATE FUNCTION routines.list_memories(address text, request jsonb) RETURNS text
LANGUAGE plpgsql STABLE SET jit = off AS $$
DECLARE
    wanted memory_api.memory_filter :=
        jsonb_populate_record(NULL::memory_api.memory_filter, request->'filter');
    corpus integer := (SELECT id FROM memory_api.corpora WHERE owner = address AND kind = 'memories');
    moment timestamptz := memory_api.clock();
    matching CONSTANT text := 'FROM memory_api.memories m WHERE routines.matches_in($1, $2, m)'
        ' AND routines.unexpired(m, $3) IS DISTINCT FROM $4';
    expired boolean := request->>'expired';
    oldest_first boolean := request->'oldest_first';
    most integer := request->'limit';
    -- Working memories can only come first in a list of the newest, so all the keys fall together.
    working_first boolean := request->'prefer_working';
    keys text[] := CASE WHEN working_first THEN ARRAY['memory_type = ''working'''] END
                   || ARRAY[quote_ident(request->>'order_by'), 'number'];
    direction text := CASE WHEN oldest_first THEN ' ASC' ELSE ' DESC' END;
    numbers bigint[];
    total bigint;
BEGIN
    EXECUTE format(
        'SELECT ARRAY(SELECT number %s %s ORDER BY %s LIMIT $5 OFFSET $6)',
        matching,
        CASE WHEN request ? 'after' THEN format(
            'AND (%s) %s (%s $8, $9)', array_to_string(keys, ', '),
            CASE WHEN oldest_first THEN '>' ELSE '<' END, CASE WHEN working_first THEN '$7,' END) END,
        array_to_string(keys, direction || ', ') || direction)
    INTO numbers
    USING corpus, wanted, moment, expired, most + 1, (request->'offset')::bigint,
          (request->'after'->'is_working')::boolean, (request->'after'->>'time')::timestamptz,
          (request->'after'->'number')::bigint;
    IF (request->'count')::boolean THEN
        EXECUTE 'SELECT count(*) ' || matching INTO total USING corpus, wanted, moment, expired;
    END IF;
    RETURN json_build_object(
        'memories', routines.memories_json(numbers[:most]), 'numbers', numbers, 'total', total);
END $$;
