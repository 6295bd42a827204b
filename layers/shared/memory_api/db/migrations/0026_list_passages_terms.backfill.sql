WITH next AS (
    SELECT min(id) AS id FROM memory_api.corpora
    WHERE kind = 'knowledge' AND id > coalesce(%(after)s::integer, 0)
), listed AS (
    UPDATE memory_api.passages SET terms = held.terms, length = held.length FROM (
        SELECT document, string_agg(term, ' ') AS terms, max(length) AS length
        FROM memory_api.postings WHERE corpus = (SELECT id FROM next) GROUP BY document
    ) held WHERE number = held.document
)
SELECT id FROM next
