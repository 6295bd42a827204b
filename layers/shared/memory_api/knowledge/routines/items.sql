-- Each operation's function returns JSON, or null if the owner has no such base or item.

CREATE FUNCTION routines.item_json(i memory_api.knowledge_items) RETURNS json
LANGUAGE sql STABLE AS $$
    SELECT json_build_object('knowledge_item_id', i.id, 'knowledge_base_id', i.base,
        'current_revision_id', i.revision_id, 'version', i.version, 'status', i.status, 'title', i.title,
        'user_id', i.user_id, 'source', i.source, 'agent_id', i.agent_id,
        'agent_instance_id', i.agent_instance_id, 'created_at', routines.rfc3339(i.created_at),
        'updated_at', routines.rfc3339(coalesce(i.updated_at, i.created_at)))
$$;

-- An end user may read their own items, and those that are about no user.
CREATE FUNCTION routines.readable_item(address text, wanted uuid, only_user text)
RETURNS SETOF memory_api.knowledge_items LANGUAGE sql STABLE AS $$
    SELECT i.* FROM memory_api.knowledge_items i JOIN memory_api.knowledge_bases b ON b.id = i.base
    WHERE i.id = wanted AND b.owner = address AND (i.user_id = only_user) IS NOT FALSE
$$;

-- They may change only their own. It is all null if there is no such item.
CREATE FUNCTION routines.item_to_change(address text, w routines.writing, wanted uuid, expected_version bigint)
RETURNS memory_api.knowledge_items LANGUAGE plpgsql AS $$
DECLARE
    item memory_api.knowledge_items;
BEGIN
    SELECT * INTO item FROM routines.readable_item(address, wanted, w.only_user);
    IF FOUND AND w.only_user IS NOT NULL AND item.user_id IS NULL THEN
        RAISE 'shared_knowledge';
    ELSIF item.version <> expected_version THEN
        RAISE 'version_conflict';
    END IF;
    RETURN item;
END $$;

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
           + routines.labels_cost(concat(i.title, i.user_id, i.source, i.agent_id, i.agent_instance_id))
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
    address text, w routines.writing, indexed_item memory_api.knowledge_items, passages routines.indexed_passage[]
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    corpus integer := routines.corpus_for(address, 'knowledge');
    passage routines.indexed_passage;
    document bigint;
BEGIN
    FOREACH passage IN ARRAY passages LOOP
        INSERT INTO memory_api.passages (item, start, heading, content, length, terms)
        VALUES (indexed_item.id, passage.start, passage.heading, passage.content, (passage.indexed).length, (passage.indexed).terms)
        RETURNING number INTO document;
        PERFORM routines.index_texts(corpus, ARRAY[document], ARRAY[passage.indexed]);
    END LOOP;
    PERFORM routines.count_item(corpus, indexed_item, 1, w.quota);
END $$;

CREATE FUNCTION routines.unindex_item(address text, old memory_api.knowledge_items)
RETURNS void LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    corpus integer := routines.corpus_for(address, 'knowledge');
BEGIN
    PERFORM routines.count_item(corpus, old, -1, NULL);
    PERFORM routines.unindex_texts(corpus, array_agg(number), array_agg(terms)) FROM memory_api.passages WHERE item = old.id;
    DELETE FROM memory_api.passages WHERE item = old.id;
END $$;

-- Stores a new item in a base of the owner's. An import gives more of its columns than a caller can.
CREATE FUNCTION routines.store_item(
    address text, w routines.writing, item memory_api.knowledge_items, passages routines.indexed_passage[]
) RETURNS uuid LANGUAGE plpgsql AS $$
BEGIN
    item.id := coalesce(item.id, gen_random_uuid());
    item.number := coalesce(item.number, nextval('memory_api.memories_number_seq'));
    item.revision_id := coalesce(item.revision_id, gen_random_uuid());
    item.version := coalesce(item.version, 1);
    item.created_at := coalesce(item.created_at, memory_api.clock());
    INSERT INTO memory_api.knowledge_items SELECT item.*;
    PERFORM routines.index_item(address, w, item, passages);
    RETURN item.id;
END $$;

-- Erases the first of these items, and more while the batch lasts. Returns how many.
CREATE FUNCTION routines.erase_items(address text, w routines.writing, ids uuid[]) RETURNS integer
LANGUAGE plpgsql AS $$
DECLARE
    done integer := 0;
BEGIN
    WHILE done < cardinality(ids) LOOP
        done := done + 1;
        PERFORM routines.unindex_item(address, i) FROM memory_api.knowledge_items i WHERE id = ids[done];
        DELETE FROM memory_api.knowledge_items WHERE id = ids[done];
        EXIT WHEN routines.batch_is_over();
    END LOOP;
    PERFORM routines.forget_requests(ids[:done]::text[]),
            routines.audit(address, w.audit_id, w.actor, 'knowledge_item.erase', ids[:done]::text[]);
    RETURN done;
END $$;

CREATE FUNCTION routines.get_knowledge_item(address text, command routines.by_id)
RETURNS text LANGUAGE sql STABLE AS $$
    SELECT routines.item_json(i)::text FROM routines.readable_item(address, command.id, command.only_user) i
$$;

CREATE FUNCTION routines.create_knowledge_item(address text, w routines.writing, command routines.create_item)
RETURNS text LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    made uuid := routines.begin_write(address, w);
    item memory_api.knowledge_items;
BEGIN
    IF made IS NULL AND EXISTS (SELECT FROM memory_api.knowledge_bases WHERE id = command.base AND owner = address) THEN
        SELECT command.base, command.title, command.content, command.status, command.user_id,
               command.source, command.agent_id, command.agent_instance_id
        INTO item.base, item.title, item.content, item.status, item.user_id, item.source, item.agent_id, item.agent_instance_id;
        made := routines.store_item(address, w, item, command.passages);
        PERFORM routines.record_write(address, w, made::text),
                routines.audit(address, w.audit_id, w.actor, 'knowledge_item.create', ARRAY[made::text]);
    END IF;
    RETURN routines.get_knowledge_item(address, (made, w.only_user));
END $$;

-- Each with its number, which is its place in the list.
CREATE FUNCTION routines.list_knowledge_items(address text, command routines.list_knowledge)
RETURNS text LANGUAGE sql STABLE AS $$
    SELECT to_json(ARRAY(
        SELECT json_build_array(number, routines.item_json(i)) FROM memory_api.knowledge_items i
        WHERE base = b.id AND number >= command.from_number AND (user_id = command.only_user) IS NOT FALSE
          AND (command.user_id IS NULL OR user_id = command.user_id) AND (status = command.status) IS NOT FALSE
        ORDER BY number LIMIT command.most))::text
    FROM memory_api.knowledge_bases b WHERE id = command.base AND owner = address
$$;

-- What an edit starts from.
CREATE FUNCTION routines.get_knowledge_source(address text, command routines.by_id)
RETURNS text LANGUAGE sql STABLE AS $$
    SELECT json_build_object('version', version, 'title', title, 'status', status, 'content', content)::text
    FROM routines.readable_item(address, command.id, command.only_user)
$$;

CREATE FUNCTION routines.get_knowledge_revision(address text, command routines.read_revision)
RETURNS text LANGUAGE sql STABLE AS $$
    SELECT json_build_object(
        'knowledge_item_id', id, 'revision_id', revision_id, 'version', version, 'title', title,
        'canonical_content', substr(content, command.start + 1, command.characters),
        'offset', command.start, 'total_chars', length(content))::text
    FROM routines.readable_item(address, command.id, command.only_user) WHERE revision_id = command.revision_id
$$;

CREATE FUNCTION routines.edit_knowledge_item(address text, w routines.writing, command routines.edit_item)
RETURNS text LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    old memory_api.knowledge_items;
    new memory_api.knowledge_items;
BEGIN
    IF routines.begin_write(address, w) IS NULL THEN
        old := routines.item_to_change(address, w, command.id, command.expected_version);
    END IF;
    IF old.version <> command.based_on OR old.revision_id <> command.expected_revision THEN
        RAISE 'version_conflict';
    ELSIF old.id IS NOT NULL THEN
        new := old;
        SELECT coalesce(command.title, old.title), coalesce(command.content, old.content),
               coalesce(command.status, old.status), coalesce(command.user_id, old.user_id)
        INTO new.title, new.content, new.status, new.user_id;
        IF new IS DISTINCT FROM old OR w.cannot_read THEN
            PERFORM routines.unindex_item(address, old);
            UPDATE memory_api.knowledge_items SET
                title = new.title, status = new.status, content = new.content, user_id = new.user_id,
                revision_id = CASE WHEN command.content IS NOT NULL THEN gen_random_uuid() ELSE revision_id END,
                version = version + 1, updated_at = memory_api.clock()
            WHERE id = old.id;
            PERFORM routines.index_item(address, w, new, command.passages),
                    routines.audit(address, w.audit_id, w.actor, 'knowledge_item.edit', ARRAY[old.id::text]);
        END IF;
        PERFORM routines.record_write(address, w, old.id::text);
    END IF;
    RETURN routines.get_knowledge_item(address, (command.id, w.only_user));
END $$;

CREATE FUNCTION routines.erase_knowledge_item(address text, w routines.writing, command routines.erase_item)
RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    IF routines.begin_write(address, w) IS NULL THEN
        IF (routines.item_to_change(address, w, command.id, command.expected_version)).id IS NULL THEN
            RETURN NULL;
        END IF;
        PERFORM routines.erase_items(address, w, ARRAY[command.id]);
        PERFORM routines.record_write(address, w, command.id::text);
    END IF;
    RETURN 'true';
END $$;
