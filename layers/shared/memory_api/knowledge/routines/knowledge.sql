-- Each function returns JSON, or null if the owner has no such base or item.

CREATE OR REPLACE FUNCTION memory_api.base_json(b memory_api.knowledge_bases) RETURNS json
LANGUAGE sql STABLE AS $$
    SELECT json_build_object('knowledge_base_id', b.id, 'name', b.name,
        'description', b.description, 'created_at', memory_api.rfc3339(b.created_at))
$$;

CREATE OR REPLACE FUNCTION memory_api.item_json(i memory_api.knowledge_items) RETURNS json
LANGUAGE sql STABLE AS $$
    SELECT json_build_object('knowledge_item_id', i.id, 'knowledge_base_id', i.base,
        'current_revision_id', i.revision_id, 'version', 1, 'status', i.status, 'title', i.title,
        'source', i.source, 'agent_id', i.agent_id, 'agent_instance_id', i.agent_instance_id,
        'created_at', memory_api.rfc3339(i.created_at))
$$;

CREATE OR REPLACE FUNCTION memory_api.create_knowledge_base(address text, request jsonb)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    made uuid := memory_api.written_before(address, request);
BEGIN
    IF made IS NULL THEN
        INSERT INTO memory_api.knowledge_bases (owner, name, description, created_at)
        VALUES (address, request->>'name', request->>'description', memory_api.clock())
        RETURNING id INTO made;
        PERFORM memory_api.record_write(address, request, made::text);
        PERFORM memory_api.add_to_totals(
            memory_api.corpus_for(address, 'knowledge'), 0, 0,
            memory_api.storage_cost(1, octet_length(concat(request->>'name', request->>'description')), 0),
            (request->'quota')::bigint);
    END IF;
    RETURN (SELECT memory_api.base_json(b) FROM memory_api.knowledge_bases b WHERE id = made);
END $$;

CREATE OR REPLACE FUNCTION memory_api.list_knowledge_bases(address text, request jsonb)
RETURNS text LANGUAGE sql STABLE AS $$
    SELECT to_json(ARRAY(
        SELECT memory_api.base_json(b) FROM memory_api.knowledge_bases b WHERE owner = address
        ORDER BY created_at, id
        LIMIT (request->'limit')::integer OFFSET (request->'offset')::integer))::text
$$;

CREATE OR REPLACE FUNCTION memory_api.create_knowledge_item(address text, request jsonb)
RETURNS text LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    earlier uuid := memory_api.written_before(address, request);
    item memory_api.knowledge_items;
    corpus integer;
    passage jsonb;
    document bigint;
    documents bigint := 0;
    length bigint := 0;
    postings bigint := 0;
BEGIN
    IF earlier IS NOT NULL THEN
        RETURN (SELECT memory_api.item_json(i) FROM memory_api.knowledge_items i WHERE id = earlier);
    END IF;
    INSERT INTO memory_api.knowledge_items (
        base, title, status, agent_id, agent_instance_id, source, created_at, content)
    SELECT id, request->>'title', request->>'status', request->>'agent_id',
           request->>'agent_instance_id', request->>'source', memory_api.clock(), request->>'content'
    FROM memory_api.knowledge_bases
    WHERE id = (request->>'knowledge_base_id')::uuid AND owner = address
    RETURNING * INTO item;
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;
    corpus := memory_api.corpus_for(address, 'knowledge');
    FOR passage IN SELECT jsonb_array_elements(request->'passages') LOOP
        INSERT INTO memory_api.passages (item, start, content)
        VALUES (item.id, (passage->'start')::integer, passage->>'content')
        RETURNING number INTO document;
        PERFORM memory_api.index_text(corpus, document, passage->'indexed');
        postings := postings + jsonb_array_length(passage->'indexed'->'frequencies');
        documents := documents + 1;
        length := length + (passage->'indexed'->'length')::integer;
    END LOOP;
    PERFORM memory_api.record_write(address, request, item.id::text);
    -- The text is stored whole, and again in passages.
    PERFORM memory_api.add_to_totals(
        corpus, documents, length, memory_api.storage_cost(1, 2 * octet_length(item.content), postings),
        (request->'quota')::bigint);
    RETURN memory_api.item_json(item);
END $$;

CREATE OR REPLACE FUNCTION memory_api.get_knowledge_item(address text, request jsonb)
RETURNS text LANGUAGE sql STABLE AS $$
    SELECT memory_api.item_json(i)::text
    FROM memory_api.knowledge_items i JOIN memory_api.knowledge_bases b ON b.id = i.base
    WHERE i.id = (request->>'knowledge_item_id')::uuid AND b.owner = address
$$;

CREATE OR REPLACE FUNCTION memory_api.get_knowledge_revision(address text, request jsonb)
RETURNS text LANGUAGE sql STABLE AS $$
    SELECT json_build_object(
        'knowledge_item_id', i.id, 'revision_id', i.revision_id, 'version', 1, 'title', i.title,
        'canonical_content', substr(
            i.content, (request->'offset')::integer + 1, (request->'limit_chars')::integer),
        'offset', request->'offset', 'total_chars', length(i.content))::text
    FROM memory_api.knowledge_items i JOIN memory_api.knowledge_bases b ON b.id = i.base
    WHERE i.id = (request->>'knowledge_item_id')::uuid AND b.owner = address
      AND i.revision_id = (request->>'revision_id')::uuid
$$;
