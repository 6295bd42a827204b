-- Gives a `MemoryStats`, in one pass over the memories that match. `group_by` names columns, or `status`.
CREATE FUNCTION routines.memory_stats(address text, command routines.count_memories) RETURNS text
LANGUAGE plpgsql SET jit = off SET work_mem = '64MB' AS $$
DECLARE
    most_buckets CONSTANT integer := 1000;
    totals memory_api.corpora := routines.totals_of(address, 'memories');
    grouped text := (
        SELECT string_agg(CASE name WHEN 'status' THEN 'routines.status_of(m, $3)' ELSE quote_ident(name) END, ', ')
        FROM unnest(command.group_by) AS name);
    whole record;
    reply text;
BEGIN
    IF command.only_user IS NULL THEN
        SELECT coalesce(totals.documents, 0) AS memories, routines.storage_used(address) AS bytes, waiting, since
        INTO whole FROM routines.index_backlog(address, command.recipe);
    ELSE
        SELECT count(*) AS memories, coalesce(sum(routines.memory_cost(m)), 0)::bigint AS bytes,
               count(queued_at) AS waiting, min(queued_at) AS since
        INTO whole FROM memory_api.memories m, LATERAL (
            SELECT min(queued_at) AS queued_at FROM memory_api.unindexed WHERE corpus = m.corpus AND document = number) queue
        WHERE corpus = totals.id AND user_id = command.only_user;
    END IF;
    EXECUTE format($sql$
        WITH counted AS MATERIALIZED (
            SELECT memory_type, routines.status_of(m, $3) AS status, bucket, ARRAY[%s]::text[] AS labels,
                   count(*), min(created_at), max(created_at)
            FROM memory_api.memories m
            WHERE routines.matches_in($1, $2, m, $3)
            GROUP BY 1, 2, 3, 4
        )
        SELECT json_build_object(
            'total_count', $5, 'storage', $6, 'indexing', $4,
            'filtered_count', coalesce(sum(count), 0), 'scanned_count', coalesce(sum(count), 0),
            'oldest_at', routines.rfc3339(min(min)), 'latest_at', routines.rfc3339(max(max)),
            'type_counts', (SELECT coalesce(json_object_agg(memory_type, sum), '{}') FROM (
                SELECT memory_type, sum(count) FROM counted GROUP BY 1 ORDER BY 1) each),
            'status_counts', (SELECT coalesce(json_object_agg(status, sum), '{}') FROM (
                SELECT status, sum(count) FROM counted GROUP BY 1 ORDER BY 1) each),
            'bucket_counts', (SELECT coalesce(json_object_agg(bucket, sum), '{}') FROM (
                SELECT bucket, sum(count) FROM counted GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT $7) each),
            'groups', ARRAY(SELECT json_build_object('group_by', json_object($9, labels), 'count', sum(count))
                            FROM counted WHERE labels <> '{}' GROUP BY labels ORDER BY sum(count) DESC, labels LIMIT $8))
        FROM counted$sql$, grouped)
    INTO reply
    USING totals.id, command.filter, memory_api.clock(),
          json_build_object('waiting', whole.waiting, 'since', routines.rfc3339(whole.since)),
          whole.memories, json_build_object('used_bytes', whole.bytes, 'quota_bytes', command.quota),
          most_buckets, command.top_n, command.group_by;
    RETURN reply;
END $$;
