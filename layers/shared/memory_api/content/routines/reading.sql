CREATE OR REPLACE FUNCTION memory_api.get_memory(address text, request jsonb)
RETURNS text LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    wanted memory_api.memory_filter :=
        jsonb_populate_record(NULL::memory_api.memory_filter, request->'filter');
    moment timestamptz := memory_api.clock();
    memory memory_api.memories;
BEGIN
    SELECT * INTO memory FROM memory_api.memories WHERE id = request->>'id';
    IF memory.owner = address AND memory_api.admits(wanted, memory) THEN
        RETURN memory_api.memory_json(memory, moment);
    END IF;
    RETURN NULL;
END $$;

-- The numbered memories in order, as many as fit in a Lambda reply, which JSON escaping can double.
CREATE OR REPLACE FUNCTION memory_api.memories_json(numbers bigint[]) RETURNS json
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    room integer := 2400000;
    moment timestamptz := memory_api.clock();
    wanted bigint;
    memory text;
    memories text[] := '{}';
BEGIN
    FOREACH wanted IN ARRAY numbers LOOP
        SELECT memory_api.memory_json(m, moment) INTO memory
        FROM memory_api.memories m WHERE number = wanted;
        room := room - octet_length(memory);
        EXIT WHEN room < 0 AND memories <> '{}';
        memories := array_append(memories, memory);
    END LOOP;
    RETURN '[' || array_to_string(memories, ',') || ']';
END $$;

-- Memories in order of time. Planned afresh, so that the filters in use choose the index.
CREATE OR REPLACE FUNCTION memory_api.list_memories(address text, request jsonb) RETURNS text
LANGUAGE plpgsql STABLE SET jit = off AS $$
DECLARE
    wanted memory_api.memory_filter :=
        jsonb_populate_record(NULL::memory_api.memory_filter, request->'filter');
    corpus integer := (SELECT id FROM memory_api.corpora WHERE owner = address AND kind = 'memories');
    moment timestamptz := memory_api.clock();
    admitted CONSTANT text := 'FROM memory_api.memories m WHERE corpus = $1'
        ' AND memory_api.admits($2, m) AND memory_api.unexpired(m, $3) IS DISTINCT FROM $4';
    expired boolean := request->>'expired';
    numbers bigint[];
    total bigint;
BEGIN
    EXECUTE format(
        'SELECT ARRAY(SELECT number %s ORDER BY %s %I %4$s, number %4$s LIMIT $5 OFFSET $6)',
        admitted,
        CASE WHEN (request->'prefer_working')::boolean THEN 'memory_type <> ''working'',' END,
        request->>'order_by',
        CASE WHEN (request->'oldest_first')::boolean THEN 'ASC' ELSE 'DESC' END)
    INTO numbers
    USING corpus, wanted, moment, expired, (request->'limit')::integer, (request->'offset')::bigint;
    IF (request->'count')::boolean THEN
        EXECUTE 'SELECT count(*) ' || admitted INTO total USING corpus, wanted, moment, expired;
    END IF;
    RETURN json_build_object(
        'memories', memory_api.memories_json(numbers), 'found', cardinality(numbers), 'total', total);
END $$;
