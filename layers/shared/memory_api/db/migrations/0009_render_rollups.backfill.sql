WITH locked AS (
    SELECT id FROM memory_api.owners WHERE id > coalesce(%(after)s::bigint, 0)
    ORDER BY id LIMIT 200 FOR NO KEY UPDATE
), filled AS (
    UPDATE memory_api.namespaces SET rendered = memory_api.render_rollup(name, memory_count, storage_used, stamp)
    WHERE owner_id = ANY (ARRAY(SELECT id FROM locked)) AND rendered IS NULL
)
SELECT max(id) FROM locked
