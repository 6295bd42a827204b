-- Namespaces whose rollup is not a recount of the owner's feed, with the right figures.
CREATE OR REPLACE FUNCTION memory_api.wrong_rollups(owner bigint)
RETURNS TABLE (name text, memory_count bigint, storage_used numeric) LANGUAGE sql STABLE AS $$
    SELECT name, coalesce(recount.memories, 0), coalesce(recount.bytes, 0)
    FROM (
        SELECT namespace COLLATE "C" AS name, count(*) AS memories, sum(size) AS bytes
        FROM memory_api.feed WHERE owner_id = owner AND NOT superseded AND NOT deleted GROUP BY 1
    ) recount
    FULL JOIN (SELECT * FROM memory_api.namespaces WHERE owner_id = owner) rollup USING (name)
    WHERE (rollup.memory_count, rollup.storage_used)
          IS DISTINCT FROM (coalesce(recount.memories, 0), coalesce(recount.bytes, 0))
$$;

-- Corrects them under a fresh stamp, so that clients who hold the wrong figures are sent the right.
CREATE OR REPLACE PROCEDURE memory_api.repair_rollups(owner bigint) LANGUAGE sql AS $$
    UPDATE memory_api.owners SET last_stamp = memory_api.next_stamp(last_stamp, memory_api.clock(), NULL)
    WHERE id = owner;

    INSERT INTO memory_api.namespaces (owner_id, name, stamp, memory_count, storage_used)
    SELECT owner, name, (SELECT last_stamp FROM memory_api.owners WHERE id = owner),
           memory_count, storage_used
    FROM memory_api.wrong_rollups(owner)
    ON CONFLICT (owner_id, name) DO UPDATE SET
        stamp = excluded.stamp, memory_count = excluded.memory_count, storage_used = excluded.storage_used;
$$;
