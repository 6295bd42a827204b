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

CREATE FUNCTION routines.add_knowledge_bytes(address text, w routines.writing, bytes bigint)
RETURNS void LANGUAGE sql AS $$
    SELECT routines.add_to_totals(routines.corpus_for(address, 'knowledge'), 0, 0, bytes, w.quota)
$$;

-- Stores a new base. An import gives more of its columns than a caller can.
CREATE FUNCTION routines.store_base(address text, w routines.writing, base memory_api.knowledge_bases)
RETURNS uuid LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO memory_api.knowledge_bases (id, number, owner, name, description, created_at) VALUES (
        coalesce(base.id, gen_random_uuid()), coalesce(base.number, nextval('memory_api.memories_number_seq')),
        address, base.name, base.description, coalesce(base.created_at, memory_api.clock()))
    RETURNING * INTO base;
    PERFORM routines.add_knowledge_bytes(address, w, routines.base_cost(base));
    RETURN base.id;
END $$;

CREATE FUNCTION routines.get_knowledge_base(address text, command routines.by_id)
RETURNS text LANGUAGE sql STABLE AS $$
    SELECT routines.base_json(b)::text FROM memory_api.knowledge_bases b WHERE id = command.id AND owner = address
$$;

CREATE FUNCTION routines.create_knowledge_base(address text, w routines.writing, command routines.save_base)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    made uuid := routines.begin_write(address, w);
    base memory_api.knowledge_bases;
BEGIN
    IF made IS NULL THEN
        base.name := command.name;
        base.description := command.description;
        made := routines.store_base(address, w, base);
        PERFORM routines.record_write(address, w, made::text),
                routines.audit(address, w.audit_id, w.actor, 'knowledge_base.create', ARRAY[made::text]);
    END IF;
    RETURN routines.get_knowledge_base(address, (made, NULL));
END $$;

-- Each with its number, which is its place in the list.
CREATE FUNCTION routines.list_knowledge_bases(address text, command routines.list_knowledge)
RETURNS text LANGUAGE sql STABLE AS $$
    SELECT to_json(ARRAY(
        SELECT json_build_array(number, routines.base_json(b)) FROM memory_api.knowledge_bases b
        WHERE owner = address AND number >= command.from_number ORDER BY number LIMIT command.most))::text
$$;

CREATE FUNCTION routines.edit_knowledge_base(address text, w routines.writing, command routines.save_base)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    is_replay boolean := routines.begin_write(address, w) IS NOT NULL;
    old memory_api.knowledge_bases;
    new memory_api.knowledge_bases;
BEGIN
    SELECT * INTO old FROM memory_api.knowledge_bases WHERE id = command.id AND owner = address;
    IF FOUND AND NOT is_replay THEN
        UPDATE memory_api.knowledge_bases
        SET name = coalesce(command.name, name), description = nullif(coalesce(command.description, description), '')
        WHERE id = old.id RETURNING * INTO new;
        PERFORM routines.add_knowledge_bytes(address, w, routines.base_cost(new) - routines.base_cost(old)),
                routines.record_write(address, w, old.id::text);
        PERFORM routines.audit(address, w.audit_id, w.actor, 'knowledge_base.edit', ARRAY[old.id::text])
        WHERE new IS DISTINCT FROM old OR w.cannot_read;
    END IF;
    RETURN routines.get_knowledge_base(address, (command.id, NULL));
END $$;

-- Erases a batch of the base's items, and the base with the last. Says whether any are left.
CREATE FUNCTION routines.erase_knowledge_base(address text, w routines.writing, command routines.by_id)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    is_replay boolean := routines.begin_write(address, w) IS NOT NULL;
    old memory_api.knowledge_bases;
    items uuid[];
BEGIN
    SELECT * INTO old FROM memory_api.knowledge_bases WHERE id = command.id AND owner = address;
    IF is_replay OR NOT FOUND THEN
        RETURN CASE WHEN is_replay THEN 'false' END;
    END IF;
    items := ARRAY(SELECT id FROM memory_api.knowledge_items WHERE base = old.id);
    IF routines.erase_items(address, w, items) < cardinality(items) THEN
        RETURN 'true';
    END IF;
    DELETE FROM memory_api.knowledge_bases WHERE id = old.id;
    PERFORM routines.add_knowledge_bytes(address, w, -routines.base_cost(old)), routines.forget_requests(ARRAY[old.id::text]);
    PERFORM routines.record_write(address, w, old.id::text),
            routines.audit(address, w.audit_id, w.actor, 'knowledge_base.erase', ARRAY[old.id::text]);
    RETURN 'false';
END $$;
