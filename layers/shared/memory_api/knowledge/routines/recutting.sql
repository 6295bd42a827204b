CREATE FUNCTION routines.next_uncut_item() RETURNS json LANGUAGE sql STABLE AS $$
    SELECT json_build_array(owner, i.id, version, title, content)
    FROM memory_api.knowledge_items i JOIN memory_api.knowledge_bases b ON b.id = i.base
    WHERE i.id = (SELECT item FROM memory_api.passages WHERE heading IS NULL ORDER BY item LIMIT 1)
$$;

-- It makes no new version. With no `passages`, those that the item has are right.
CREATE FUNCTION routines.recut_item(address text, command routines.recut_item) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    uncut memory_api.knowledge_items;
BEGIN
    PERFORM routines.lock_writes(address, '1500ms');
    SELECT * INTO uncut FROM routines.readable_item(address, command.id, NULL) WHERE version = command.version;
    IF FOUND AND cardinality(command.passages) = 0 THEN
        UPDATE memory_api.passages SET heading = '' WHERE item = uncut.id;
    ELSIF FOUND THEN
        PERFORM routines.unindex_item(address, uncut);
        PERFORM routines.index_item(address, NULL, uncut, command.passages);
    END IF;
END $$;
