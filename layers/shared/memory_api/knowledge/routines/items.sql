-- Each operation's function returns JSON, or null if the owner has no such base or item.

CREATE FUNCTION routines.item_json(i memory_api.knowledge_items) RETURNS json
LANGUAGE sql STABLE AS $$
    SELECT json_build_object('knowledge_item_id', i.id, 'knowledge_base_id', i.base,
        'current_revision_id', i.revision_id, 'version', i.version, 'status', i.status, 'title', i.title,
        'user_id', i.user_id, 'source', i.source, 'agent_id', i.agent_id,
        'agent_instance_id', i.agent_instance_id, 'created_at', routines.rfc3339(i.created_at),
        'updated_at', routines.rfc3339(coalesce(i.updated_at, i.created_at)))
$$;

CREATE FUNCTION routines.owned_item(address text, wanted text)
RETURNS SETOF memory_api.knowledge_items LANGUAGE sql STABLE AS $$
    SELECT i.* FROM memory_api.knowledge_items i JOIN memory_api.knowledge_bases b ON b.id = i.base
    WHERE i.id = wanted::uuid AND b.owner = address
$$;

CREATE FUNCTION routines.items_of_user(address text, wanted text) RETURNS uuid[]
LANGUAGE sql STABLE AS $$
    SELECT ARRAY(
        SELECT i.id FROM memory_api.knowledge_items i JOIN memory_api.knowledge_bases b ON b.id = i.base
        WHERE i.user_id = wanted AND b.owner = address)
$$;

-- The text is stored whole, and again in passages.
CREATE FUNCTION routines.item_cost(i memory_api.knowledge_items) RETURNS bigint
LANGUAGE sql STABLE AS $$
    SELECT routines.storage_cost(1, 2 * octet_length(i.content), coalesce(sum(routines.term_count(terms)), 0))
           + routines.vectors_cost(i.content)
    FROM memory_api.passages WHERE item = i.id
$$;

-- Adds an item and its passages to the owner's totals, or with a `sign` of -1 takes them out.
CREATE FUNCTION routines.count_item(
    corpus integer, counted memory_api.knowledge_items, sign integer, quota bigint
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM routines.add_to_totals(
        corpus, sign * count(*), sign * coalesce(sum(length), 0),
        sign * routines.item_cost(counted), quota)
    FROM memory_api.passages WHERE item = counted.id;
END $$;

CREATE FUNCTION routines.index_item(
    address text, indexed_item memory_api.knowledge_items, passages jsonb, request jsonb
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    corpus integer := routines.corpus_for(address, 'knowledge');
    passage jsonb;
    document bigint;
BEGIN
    FOR passage IN SELECT jsonb_array_elements(passages) LOOP
        INSERT INTO memory_api.passages (item, start, content, length, terms) VALUES (
            indexed_item.id, (passage->'start')::integer, passage->>'content',
            (passage->'indexed'->'length')::integer, passage->'indexed'->>'terms')
        RETURNING number INTO document;
        PERFORM routines.index_texts(corpus, ARRAY[document], ARRAY[passage->'indexed']);
    END LOOP;
    PERFORM routines.count_item(corpus, indexed_item, 1, (request->'quota')::bigint);
END $$;

CREATE FUNCTION routines.unindex_item(address text, old memory_api.knowledge_items)
RETURNS void LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    corpus integer := routines.corpus_for(address, 'knowledge');
BEGIN
    PERFORM routines.count_item(corpus, old, -1, NULL);
    PERFORM routines.unindex_text(corpus, number, terms) FROM memory_api.passages WHERE item = old.id;
    DELETE FROM memory_api.passages WHERE item = old.id;
END $$;

-- Stores a new item in a base of the owner's. An import gives more of its columns than a caller can.
CREATE FUNCTION routines.store_item(
    address text, item memory_api.knowledge_items, passages jsonb, request jsonb
) RETURNS uuid LANGUAGE plpgsql AS $$
BEGIN
    item.id := coalesce(item.id, gen_random_uuid());
    item.number := coalesce(item.number, nextval('memory_api.memories_number_seq'));
    item.revision_id := coalesce(item.revision_id, gen_random_uuid());
    item.version := coalesce(item.version, 1);
    item.created_at := coalesce(item.created_at, memory_api.clock());
    INSERT INTO memory_api.knowledge_items SELECT item.*;
    PERFORM routines.index_item(address, item, passages, request);
    RETURN item.id;
END $$;

-- Erases the first of these items, and more while the batch lasts. Returns how many.
CREATE FUNCTION routines.erase_items(address text, ids uuid[]) RETURNS integer
LANGUAGE plpgsql AS $$
DECLARE
    done integer := 0;
BEGIN
    WHILE done < cardinality(ids) LOOP
        done := done + 1;
        PERFORM routines.unindex_item(address, i) FROM memory_api.knowledge_items i WHERE id = ids[done];
        DELETE FROM memory_api.knowledge_items WHERE id = ids[done];
        PERFORM routines.forget_requests(ids[done]::text);
        EXIT WHEN routines.batch_is_over();
    END LOOP;
    RETURN done;
END $$;

CREATE FUNCTION routines.get_knowledge_item(address text, request jsonb)
RETURNS text LANGUAGE sql STABLE AS $$
    SELECT routines.item_json(i)::text FROM routines.owned_item(address, request->>'id') i
$$;

CREATE FUNCTION routines.create_knowledge_item(address text, request jsonb)
RETURNS text LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    made uuid := routines.begin_write(address, request);
    item memory_api.knowledge_items :=
        jsonb_populate_record(NULL::memory_api.knowledge_items, request->'columns');
BEGIN
    IF made IS NULL AND EXISTS (SELECT FROM memory_api.knowledge_bases WHERE id = item.base AND owner = address) THEN
        made := routines.store_item(address, item, request->'passages', request);
        PERFORM routines.record_write(address, request, made::text);
    END IF;
    RETURN routines.get_knowledge_item(address, jsonb_build_object('id', made));
END $$;

-- Each with its number, which is its place in the list.
CREATE FUNCTION routines.list_knowledge_items(address text, request jsonb)
RETURNS text LANGUAGE sql STABLE AS $$
    SELECT to_json(ARRAY(
        SELECT json_build_array(number, routines.item_json(i)) FROM memory_api.knowledge_items i
        WHERE base = b.id AND number >= (request->'from')::bigint
          AND (request->>'user_id' IS NULL OR user_id = request->>'user_id')
          AND (request->>'status' IS NULL OR status = request->>'status')
        ORDER BY number LIMIT (request->'limit')::integer))::text
    FROM memory_api.knowledge_bases b WHERE id = (request->>'id')::uuid AND owner = address
$$;

-- What an edit starts from.
CREATE FUNCTION routines.get_knowledge_source(address text, request jsonb)
RETURNS text LANGUAGE sql STABLE AS $$
    SELECT json_build_object('version', version, 'title', title, 'status', status, 'content', content)::text
    FROM routines.owned_item(address, request->>'id')
$$;

CREATE FUNCTION routines.get_knowledge_revision(address text, request jsonb)
RETURNS text LANGUAGE sql STABLE AS $$
    SELECT json_build_object(
        'knowledge_item_id', id, 'revision_id', revision_id, 'version', version, 'title', title,
        'canonical_content', substr(
            content, (request->'offset')::integer + 1, (request->'limit_chars')::integer),
        'offset', request->'offset', 'total_chars', length(content))::text
    FROM routines.owned_item(address, request->>'knowledge_item_id')
    WHERE revision_id = (request->>'revision_id')::uuid
$$;

-- The request's `passages` were made from the version that it is `based_on`.
CREATE FUNCTION routines.edit_knowledge_item(address text, request jsonb)
RETURNS text LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    is_replay boolean := routines.begin_write(address, request) IS NOT NULL;
    old memory_api.knowledge_items;
    new memory_api.knowledge_items;
BEGIN
    SELECT * INTO old FROM routines.owned_item(address, request->>'id');
    IF FOUND AND NOT is_replay THEN
        IF old.version <> (request->>'expected_version')::bigint OR old.version <> (request->>'based_on')::bigint
           OR old.revision_id <> (request->>'expected_revision')::uuid THEN
            RAISE 'version_conflict';
        END IF;
        new := jsonb_populate_record(old, request->'columns');
        IF new IS DISTINCT FROM old OR request ? 'cannot_read' THEN
            PERFORM routines.unindex_item(address, old);
            UPDATE memory_api.knowledge_items SET
                title = new.title, status = new.status, content = new.content, user_id = new.user_id,
                revision_id = CASE WHEN request->'columns' ? 'content' THEN gen_random_uuid() ELSE revision_id END,
                version = version + 1, updated_at = memory_api.clock()
            WHERE id = old.id;
            PERFORM routines.index_item(address, new, request->'passages', request);
        END IF;
        PERFORM routines.record_write(address, request, old.id::text);
    END IF;
    RETURN routines.get_knowledge_item(address, request);
END $$;

CREATE FUNCTION routines.erase_knowledge_item(address text, request jsonb)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    version integer;
BEGIN
    IF routines.begin_write(address, request) IS NULL THEN
        SELECT i.version INTO version FROM routines.owned_item(address, request->>'id') i;
        IF NOT FOUND THEN
            RETURN NULL;
        ELSIF version <> (request->>'expected_version')::bigint THEN
            RAISE 'version_conflict';
        END IF;
        PERFORM routines.erase_items(address, ARRAY[(request->>'id')::uuid]);
        PERFORM routines.record_write(address, request, request->>'id');
    END IF;
    RETURN 'true';
END $$;
