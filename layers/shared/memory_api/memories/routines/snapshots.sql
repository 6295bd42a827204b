-- What the store knows of the restart snapshots that adapters/xmemo keeps in it.

-- The versions of a working state that restart snapshots can still restore.
CREATE FUNCTION routines.snapshotted_versions(state_id text) RETURNS SETOF jsonb
LANGUAGE sql STABLE SET enable_seqscan = off SET enable_bitmapscan = on AS $$
    SELECT metadata->'state_version' FROM memory_api.memories m
    WHERE metadata <> '{}' AND metadata @> jsonb_build_object('state_id', state_id)
      AND metadata ? 'state_version' AND deleted_at IS NULL AND (expires_at > memory_api.clock()) IS NOT FALSE
      AND corpus IS NOT DISTINCT FROM (SELECT corpus FROM memory_api.memories WHERE id = state_id)
$$;

-- A record with no words of its writer's, which recall leaves out.
CREATE FUNCTION routines.is_bookkeeping(m memory_api.memories) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN m.path = 'timeline/restore' THEN starts_with(m.content, 'Restored a snapshot of ')
                WHEN starts_with(m.path, 'snapshots/') THEN m.content = 'Restart snapshot of ' || substr(m.path, 11)
                ELSE false END
$$;
