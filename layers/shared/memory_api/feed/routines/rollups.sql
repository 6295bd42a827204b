-- Each namespace's totals. Look-ups run from the newest stamp down, so that they meet the current
-- row before any old versions that an open snapshot keeps.

-- Every change stamps a rollup, so the newest is the owner's clock, even if it has been purged.
CREATE FUNCTION routines.newest_rollup(owner bigint, purged_through timestamptz) RETURNS SETOF timestamptz
LANGUAGE sql STABLE AS $$
    SELECT greatest(
        (SELECT stamp FROM memory_api.namespaces WHERE owner_id = owner ORDER BY stamp DESC LIMIT 1),
        purged_through, 'epoch')
$$;

CREATE FUNCTION routines.last_stamp(owner bigint) RETURNS SETOF timestamptz LANGUAGE sql STABLE AS $$
    SELECT stamp FROM (SELECT) always LEFT JOIN memory_api.owners ON id = owner,
                      routines.newest_rollup(owner, namespaces_purged_through) AS stamp
$$;

CREATE FUNCTION routines.rollup_of(owner bigint, namespace text)
RETURNS TABLE (place tid, stamp timestamptz, memory_count bigint, storage_used numeric)
LANGUAGE sql STABLE AS $$
    SELECT ctid, stamp, memory_count, storage_used FROM memory_api.namespaces
    -- With a range in place of `=`, only the index by name gives this order.
    WHERE owner_id = owner AND name BETWEEN namespace AND namespace
    ORDER BY name DESC, stamp DESC LIMIT 1
$$;

CREATE FUNCTION routines.render_rollup(
    name text, memory_count bigint, storage_used numeric, stamp timestamptz
) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN concat('{"id":', to_json(name), ',"name":', to_json(name), ',"memory_count":', memory_count,
                  ',"storage_used":', storage_used, ',"updated_at":"', routines.rfc3339(stamp), '"}');
END $$;

-- Tells the notifier, whether or not anyone watches: someone may begin to before this commits.
CREATE FUNCTION routines.stir(owner bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO memory_api.stirrings VALUES (owner, memory_api.clock());
END $$;

-- The caller holds the owner's lock.
CREATE FUNCTION routines.add_to_rollup(
    owner bigint, namespace text, changed_at timestamptz, memories bigint, bytes numeric, on_walrus boolean
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    old record;
    text_shown text;
BEGIN
    PERFORM routines.keep_era(owner), routines.stir(owner);
    SELECT * INTO old FROM routines.rollup_of(owner, namespace);
    changed_at := greatest(old.stamp, changed_at);
    memories := coalesce(old.memory_count, 0) + memories;
    bytes := coalesce(old.storage_used, 0) + bytes;
    text_shown := routines.render_rollup(namespace, memories, bytes, changed_at);
    IF FOUND THEN
        UPDATE memory_api.namespaces
        SET stamp = changed_at, memory_count = memories, storage_used = bytes, rendered = text_shown,
            from_relayer = on_walrus OR from_relayer IS TRUE
        WHERE ctid = old.place;
    ELSE
        INSERT INTO memory_api.namespaces (owner_id, name, stamp, memory_count, storage_used, rendered, from_relayer)
        VALUES (owner, namespace, changed_at, memories, bytes, text_shown, on_walrus);
    END IF;
END $$;

-- Namespaces whose rollup is not a recount of the owner's feed, with what each total lacks.
CREATE FUNCTION routines.wrong_rollups(owner bigint)
RETURNS TABLE (name text, memories bigint, bytes numeric) LANGUAGE sql STABLE AS $$
    SELECT name, coalesce(memories, 0) - coalesce(memory_count, 0), coalesce(bytes, 0) - coalesce(storage_used, 0)
    FROM (
        SELECT namespace COLLATE "C" AS name, count(*) AS memories, sum(size) AS bytes
        FROM memory_api.feed WHERE owner_id = owner AND NOT superseded AND NOT deleted GROUP BY 1
    ) recount
    FULL JOIN (SELECT * FROM memory_api.namespaces WHERE owner_id = owner) rollup USING (name)
    WHERE (memory_count, storage_used) IS DISTINCT FROM (coalesce(memories, 0), coalesce(bytes, 0))
       OR rendered <> routines.render_rollup(name, memory_count, storage_used, stamp)
$$;

-- Corrects them under a fresh stamp, so that clients who hold the wrong figures are sent the right.
CREATE PROCEDURE routines.repair_rollups(address text) LANGUAGE plpgsql AS $$
DECLARE
    owner bigint := routines.lock_owner(address);
    stamp timestamptz := routines.next_stamp((SELECT * FROM routines.last_stamp(owner)), memory_api.clock());
BEGIN
    PERFORM routines.add_to_rollup(owner, name, stamp, memories, bytes, false) FROM routines.wrong_rollups(owner);
END $$;
