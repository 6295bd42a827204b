-- The owner's records from a number on, as many as fit in a reply, and the next one's
-- number. Planned afresh, so that the filters in use choose the index.
CREATE FUNCTION routines.export_records(address text, command routines.export_page) RETURNS text
LANGUAGE plpgsql STABLE SET jit = off AS $$
DECLARE
    -- The records are escaped once more than other replies, as a text within this one.
    room integer := routines.reply_room() / 2;
    moment timestamptz := memory_api.clock();
    most integer := command.most;
    listed record;
    rendered text;
    -- So that the file that a memory came from is still known after a move.
    import_keys text;
    records text[] := '{}';
    next_number bigint;
BEGIN
    FOR listed IN EXECUTE $sql$
        (SELECT number, 'memory' AS kind, id, version FROM memory_api.memories m
         WHERE routines.matches_in($2, $3, m, $8) AND number >= $4 ORDER BY number LIMIT $5)
        UNION ALL
        (SELECT v.number, 'version', id, v.version
         FROM memory_api.memory_versions v JOIN memory_api.memories m ON id = memory_id
         WHERE $6 AND v.corpus = $2 AND routines.matches($3, m, $8) AND v.number >= $4 ORDER BY 1 LIMIT $5)
        UNION ALL
        (SELECT number, 'knowledge_base', id::text, NULL FROM memory_api.knowledge_bases b
         WHERE $7 AND owner = $1 AND number >= $4 AND ($3.user_id IS NULL OR EXISTS (
             SELECT FROM memory_api.knowledge_items WHERE base = b.id AND user_id = $3.user_id))
         ORDER BY number LIMIT $5)
        UNION ALL
        (SELECT i.* FROM memory_api.knowledge_bases b, LATERAL (
             SELECT number, 'knowledge_item', id::text, version FROM memory_api.knowledge_items
             WHERE base = b.id AND number >= $4 AND ($3.user_id IS NULL OR user_id = $3.user_id)
               AND ($3.without_user IS NOT TRUE OR user_id IS NULL)
             ORDER BY number LIMIT $5) i
         WHERE $7 AND owner = $1)
        ORDER BY number LIMIT $5$sql$
    USING address, (routines.totals_of(address, 'memories')).id, command.filter,
          command.from_number, most + 1, command.with_history, command.with_knowledge, moment
    LOOP
        import_keys := '{}';
        CASE listed.kind
            WHEN 'memory' THEN
                SELECT routines.memory_json(m, moment),
                       json_strip_nulls(json_build_object(
                           'import_key', import_key, 'later_import_keys', later_import_keys, 'source_key', source_key))
                INTO rendered, import_keys FROM memory_api.memories m WHERE id = listed.id;
            WHEN 'version' THEN
                SELECT jsonb_build_object('id', memory_id) || fields INTO rendered
                FROM memory_api.memory_versions WHERE memory_id = listed.id AND version = listed.version;
            WHEN 'knowledge_base' THEN
                SELECT routines.base_json(b) INTO rendered
                FROM memory_api.knowledge_bases b WHERE id = listed.id::uuid;
            WHEN 'knowledge_item' THEN
                SELECT routines.item_json(i)::jsonb || jsonb_build_object('content', content) INTO rendered
                FROM memory_api.knowledge_items i WHERE id = listed.id::uuid;
        END CASE;
        room := room - octet_length(rendered) - octet_length(import_keys);
        IF cardinality(records) = most OR (room < 0 AND records <> '{}') THEN
            next_number := listed.number;
            EXIT;
        END IF;
        records := array_append(records, concat('["', listed.kind, '",', rendered, ',', import_keys, ']'));
    END LOOP;
    RETURN concat('[[', array_to_string(records, ','), '],', coalesce(next_number::text, 'null'), ']');
END $$;
