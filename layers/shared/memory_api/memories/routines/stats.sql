-- Counts the memories that match, in one pass. `group_by` names columns, or `status`.
CREATE FUNCTION routines.memory_stats(address text, request jsonb) RETURNS text
LANGUAGE plpgsql STABLE SET jit = off SET work_mem = '64MB' AS $$
DECLARE
    most_buckets CONSTANT integer := 1000;
    wanted memory_api.memory_filter :=
        jsonb_populate_record(NULL::memory_api.memory_filter, request->'filter');
    totals memory_api.corpora := (SELECT c FROM memory_api.corpora c WHERE owner = address AND kind = 'memories');
    grouped text := (
        SELECT string_agg(CASE name WHEN 'status' THEN 'routines.status_of(m, $3)' ELSE quote_ident(name) END, ', ')
        FROM jsonb_array_elements_text(request->'group_by') AS name);
    reply text;
BEGIN
    EXECUTE format($sql$
        WITH counted AS MATERIALIZED (
            SELECT memory_type, routines.status_of(m, $3) AS status, bucket, ARRAY[%s]::text[] AS labels,
                   count(*), min(created_at), max(created_at)
            FROM memory_api.memories m
            WHERE routines.matches_in($1, $2, m) AND routines.unexpired(m, $3) IS DISTINCT FROM $4
            GROUP BY 1, 2, 3, 4
        )
        SELECT json_build_object(
            'total_count', $5, 'used_bytes', $6, 'indexing', $9, 'filtered_count', coalesce(sum(count), 0),
            'oldest_at', routines.rfc3339(min(min)), 'latest_at', routines.rfc3339(max(max)),
            'type_counts', ARRAY(SELECT json_build_array(memory_type, sum(count)) FROM counted GROUP BY memory_type),
            'status_counts', ARRAY(SELECT json_build_array(status, sum(count)) FROM counted GROUP BY status),
            'bucket_counts', ARRAY(SELECT json_build_array(bucket, sum(count)) FROM counted
                                   GROUP BY bucket ORDER BY sum(count) DESC, bucket LIMIT $7),
            'groups', ARRAY(SELECT json_build_array(labels, sum(count)) FROM counted WHERE labels <> '{}'
                            GROUP BY labels ORDER BY sum(count) DESC, labels LIMIT $8))
        FROM counted$sql$, grouped)
    INTO reply
    USING totals.id, wanted, memory_api.clock(), (request->>'expired')::boolean, coalesce(totals.documents, 0),
          (SELECT coalesce(sum(bytes), 0) FROM memory_api.corpora WHERE owner = address),
          most_buckets, (request->'top_n')::integer,
          (SELECT json_build_object('waiting', waiting, 'since', routines.rfc3339(since))
           FROM routines.index_backlog(address, request->>'recipe'));
    RETURN reply;
END $$;
