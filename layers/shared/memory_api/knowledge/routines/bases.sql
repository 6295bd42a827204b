-- Each operation's function returns JSON, or null if the owner has no such base.

CREATE FUNCTION routines.base_json(b memory_api.knowledge_bases) RETURNS json
LANGUAGE sql STABLE AS $$
    SELECT json_build_object('knowledge_base_id', b.id, 'name', b.name,
        'description', b.description, 'created_at', routines.rfc3339(b.created_at))
$$;

CREATE FUNCTION routines.base_cost(b memory_api.knowledge_bases) RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$
    SELECT routines.storage_cost(1, octet_length(b.name || coalesce(b.description, '')), 0)
$$;

CREATE FUNCTION routines.add_knowledge_bytes(address text, bytes bigint, request jsonb)
RETURNS void LANGUAGE sql AS $$
    SELECT routines.add_to_totals(
        routines.corpus_for(address, 'knowledge'), 0, 0, bytes, (request->>'quota')::bigint)
$$;

-- Stores a new base. An import gives more of its columns than a caller can.
CREATE FUNCTION routines.store_base(address text, base memory_api.knowledge_bases, request jsonb)
RETURNS uuid LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO memory_api.knowledge_bases (id, number, owner, name, description, created_at) VALUES (
        coalesce(base.id, gen_random_uuid()), coalesce(base.number, nextval('memory_api.memories_number_seq')),
        address, base.name, base.description, coalesce(base.created_at, memory_api.clock()))
    RETURNING * INTO base;
    PERFORM routines.add_knowledge_bytes(address, routines.base_cost(base), request);
    RETURN base.id;
END $$;

CREATE FUNCTION routines.get_knowledge_base(address text, request jsonb)
RETURNS text LANGUAGE sql STABLE AS $$
    SELECT routines.base_json(b)::text FROM memory_api.knowledge_bases b
    WHERE id = (request->>'id')::uuid AND owner = address
$$;

CREATE FUNCTION routines.create_knowledge_base(address text, request jsonb)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    made uuid := routines.begin_write(address, request);
BEGIN
    IF made IS NULL THEN
        made := routines.store_base(
            address, jsonb_populate_record(NULL::memory_api.knowledge_bases, request->'columns'), request);
        PERFORM routines.record_write(address, request, made::text);
    END IF;
    RETURN routines.get_knowledge_base(address, jsonb_build_object('id', made));
END $$;

-- Each with its number, which is its place in the list.
CREATE FUNCTION routines.list_knowledge_bases(address text, request jsonb)
RETURNS text LANGUAGE sql STABLE AS $$
    SELECT to_json(ARRAY(
        SELECT json_build_array(number, routines.base_json(b)) FROM memory_api.knowledge_bases b
        WHERE owner = address AND number >= (request->'from')::bigint
        ORDER BY number LIMIT (request->'limit')::integer))::text
$$;

CREATE FUNCTION routines.edit_knowledge_base(address text, request jsonb)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    is_replay boolean := routines.begin_write(address, request) IS NOT NULL;
    old memory_api.knowledge_bases;
    new memory_api.knowledge_bases;
BEGIN
    SELECT * INTO old FROM memory_api.knowledge_bases WHERE id = (request->>'id')::uuid AND owner = address;
    IF FOUND AND NOT is_replay THEN
        new := jsonb_populate_record(old, request->'columns');
        UPDATE memory_api.knowledge_bases SET name = new.name, description = new.description WHERE id = old.id;
        PERFORM routines.add_knowledge_bytes(
            address, routines.base_cost(new) - routines.base_cost(old), request);
        PERFORM routines.record_write(address, request, old.id::text);
    END IF;
    RETURN routines.get_knowledge_base(address, request);
END $$;

-- Erases a batch of the base's items, and the base with the last. Says whether any are left.
CREATE FUNCTION routines.erase_knowledge_base(address text, request jsonb)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    is_replay boolean := routines.begin_write(address, request) IS NOT NULL;
    old memory_api.knowledge_bases;
    items uuid[];
BEGIN
    SELECT * INTO old FROM memory_api.knowledge_bases WHERE id = (request->>'id')::uuid AND owner = address;
    IF is_replay OR NOT FOUND THEN
        RETURN CASE WHEN is_replay THEN 'false' END;
    END IF;
    items := ARRAY(SELECT id FROM memory_api.knowledge_items WHERE base = old.id);
    IF routines.erase_items(address, items) < cardinality(items) THEN
        RETURN 'true';
    END IF;
    DELETE FROM memory_api.knowledge_bases WHERE id = old.id;
    PERFORM routines.add_knowledge_bytes(address, -routines.base_cost(old), request);
    PERFORM routines.forget_requests(old.id::text);
    PERFORM routines.record_write(address, request, old.id::text);
    RETURN 'false';
END $$;
