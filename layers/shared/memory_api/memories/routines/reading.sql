-- Those that are the owner's and pass the filter.
CREATE FUNCTION routines.get_memories(address text, command routines.get_memories)
RETURNS text LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    wanted routines.memory_filter := command.filter;
    moment timestamptz := memory_api.clock();
    memory memory_api.memories;
    passing text[] := '{}';
BEGIN
    FOR memory IN SELECT * FROM memory_api.memories WHERE id = ANY (command.ids) LOOP
        IF memory.owner = address AND routines.matches(wanted, memory, moment) THEN
            passing := array_append(passing, routines.memory_json(memory, moment)::text);
        END IF;
    END LOOP;
    RETURN '[' || array_to_string(passing, ',') || ']';
END $$;

-- The bytes of JSON that fit in a Lambda reply, where escaping can double them.
CREATE FUNCTION routines.reply_room() RETURNS integer LANGUAGE sql IMMUTABLE AS 'SELECT 2400000';

-- Memories in order of time, and the numbers of those and of one more, if there is one. With
-- `after`, it goes on from that place. Planned afresh, so that the filters in use choose the index.
CREATE FUNCTION routines.list_memories(address text, command routines.list_page) RETURNS text
LANGUAGE plpgsql STABLE SET jit = off AS $$
DECLARE
    corpus_id integer := (routines.totals_of(address, 'memories')).id;
    moment timestamptz := memory_api.clock();
    matching CONSTANT text := 'FROM memory_api.memories m WHERE routines.matches_in($1, $2, m, $3)';
    -- Working memories can only come first in a list of the newest, so all the keys fall together.
    keys text[] := CASE WHEN command.working_first THEN ARRAY['memory_type = ''working'''] END
                   || ARRAY[quote_ident(command.order_by), 'number'];
    direction text := CASE WHEN command.oldest_first THEN ' ASC' ELSE ' DESC' END;
    numbers bigint[];
    total bigint;
BEGIN
    EXECUTE format(
        'SELECT ARRAY(SELECT number %s %s ORDER BY %s LIMIT $4 OFFSET $5)',
        matching,
        CASE WHEN command.after IS NOT NULL THEN format(
            'AND (%s) %s (%s $6.time, $6.number)', array_to_string(keys, ', '),
            CASE WHEN command.oldest_first THEN '>' ELSE '<' END, CASE WHEN command.working_first THEN '$6.is_working,' END) END,
        array_to_string(keys, direction || ', ') || direction)
    INTO numbers USING corpus_id, command.filter, moment, command.most + 1, command.skipped, command.after;
    IF command.with_total AND command.is_whole_bucket AND cardinality(numbers) > command.most THEN
        -- A count would read every row.
        SELECT routines.live_agent_count(address, (command.filter).bucket) - count(*) INTO total FROM memory_api.memories m
        WHERE m.corpus = corpus_id AND expires_at <= moment AND (deleted_at IS NULL AND (bucket = (command.filter).bucket) IS NOT FALSE) IS TRUE;
    END IF;
    IF command.with_total AND total IS NULL THEN
        EXECUTE 'SELECT count(*) ' || matching INTO total USING corpus_id, command.filter, moment;
    END IF;
    RETURN json_build_object(
        'memories', routines.load_memories(address, (numbers[:command.most], command.filter))::json, 'numbers', numbers, 'total', total);
END $$;
