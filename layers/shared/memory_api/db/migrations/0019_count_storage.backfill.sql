WITH counted AS (
    -- A difference, so that a write which commits meanwhile stays counted.
    SELECT id, CASE kind
        WHEN 'memories' THEN (
            SELECT coalesce(sum(memory_api.memory_cost(m)), 0) FROM memory_api.memories m WHERE corpus = c.id)
        ELSE memory_api.storage_cost(0, 0, (SELECT count(*) FROM memory_api.postings WHERE corpus = c.id)) + (
            SELECT coalesce(sum(memory_api.storage_cost(1, 2 * octet_length(content), 0)), 0)
            FROM memory_api.knowledge_items JOIN memory_api.knowledge_bases b ON b.id = base WHERE b.owner = c.owner)
            + (SELECT coalesce(sum(memory_api.base_cost(b)), 0) FROM memory_api.knowledge_bases b WHERE owner = c.owner)
        END - bytes AS missing
    FROM memory_api.corpora c WHERE id > coalesce(%(after)s::integer, 0) ORDER BY id LIMIT 1
), corrected AS (
    UPDATE memory_api.corpora SET bytes = bytes + missing FROM counted WHERE corpora.id = counted.id
)
SELECT max(id) FROM counted
