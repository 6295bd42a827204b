-- Counts long labels and titles, and publishes again the memories whose `agent_id` may be a public key.
WITH counted AS (
    -- A difference, so that a write which commits meanwhile stays counted.
    SELECT id, routines.recounted_bytes(c) - bytes AS missing
    FROM memory_api.corpora c WHERE id > coalesce(%(after)s::integer, 0) ORDER BY id LIMIT 1
), corrected AS (
    UPDATE memory_api.corpora SET bytes = bytes + missing FROM counted WHERE corpora.id = counted.id AND missing <> 0
), touched AS (
    UPDATE memory_api.memories SET agent_id = agent_id WHERE corpus = (SELECT id FROM counted) AND length(agent_id) >= 64
)
SELECT max(id) FROM counted
