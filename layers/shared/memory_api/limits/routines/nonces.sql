-- Notes the first use of a new mark in Redis, and returns the first timestamp for which Redis has
-- every nonce. A mark that replaces another vouches only for what follows it, however old its server
-- is: that may be a replica that lagged, or a cache that stood unused. A place's first mark follows
-- no loss, unless another layout came before. Then the loss dates from this layout's first mark.
-- It runs with our rights, so that the read functions need none on the table.
CREATE FUNCTION routines.note_cache_use(place text, layout text, mark text, marked_at bigint)
RETURNS bigint LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    INSERT INTO memory_api.nonce_memories AS last
    SELECT $1, $2, $3, CASE WHEN other.since IS NULL THEN 0 ELSE least($4, (
        SELECT min(whole_since) FROM memory_api.nonce_memories WHERE whole_since > other.since
    )) END
    FROM (SELECT max(whole_since) FROM memory_api.nonce_memories WHERE layout <> $2) other (since)
    ON CONFLICT (place) DO UPDATE
    SET mark = $3, whole_since = CASE WHEN last.mark = $3 THEN last.whole_since ELSE $4 END
    RETURNING whole_since
$$;
