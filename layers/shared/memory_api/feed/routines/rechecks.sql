-- When rows may have changed with no trigger, each owner's feed is compared with its sources. An
-- owner's own read does that if maintenance has yet to, so no one waits for anyone else's rows.

CREATE FUNCTION routines.begin_recheck() RETURNS void LANGUAGE sql AS $$
    UPDATE memory_api.state SET recheck_began_at = memory_api.clock(), recheck_progress = NULL
$$;

-- TRUNCATE names no rows, and its trigger only notes that it happened.
CREATE FUNCTION routines.recheck_after_truncation() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM memory_api.incidents WHERE kind = 'truncated') THEN
        PERFORM FROM memory_api.state FOR UPDATE;
        DELETE FROM memory_api.incidents WHERE kind = 'truncated';
        IF FOUND THEN
            PERFORM routines.begin_recheck();
        END IF;
    END IF;
END $$;

CREATE FUNCTION routines.awaits_recheck(owner bigint) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (SELECT FROM memory_api.incidents WHERE kind = 'truncated') OR EXISTS (
        SELECT FROM memory_api.state WHERE singleton AND recheck_began_at IS NOT NULL AND NOT EXISTS (
            SELECT FROM memory_api.rechecks WHERE owner_id = owner AND began_at = recheck_began_at AND pass IS NULL));
END $$;

-- Compares about `at_most` more of an owner's rows, and says whether the owner is done. The first
-- pass covers what the feed has. The second and third find what it lacks of the relayer's rows and
-- of agents'. A row that a write moves behind a pass is in the outbox. The caller holds the owner's lock.
CREATE FUNCTION routines.recheck_batch(feed_owner bigint, address text, at_most integer) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    began timestamptz := (SELECT recheck_began_at FROM memory_api.state WHERE singleton);
    place memory_api.rechecks;
    ids text[];
    times timestamptz[];
    keys text[];
    rows_read integer := 0;
BEGIN
    SELECT * INTO place FROM memory_api.rechecks WHERE owner_id = feed_owner AND began_at = began;
    IF began IS NULL OR FOUND AND place.pass IS NULL THEN
        RETURN true;
    ELSIF NOT FOUND THEN
        place := ROW(feed_owner, began, 0, 1, '-infinity', '');
    END IF;

    WHILE place.pass IS NOT NULL AND rows_read < at_most LOOP
        IF place.pass = 1 THEN
            SELECT array_agg(memory_id) FILTER (WHERE NOT deleted), array_agg(stamp), array_agg(memory_id)
            INTO ids, times, keys FROM (
                SELECT * FROM memory_api.feed
                WHERE owner_id = feed_owner AND NOT superseded AND (stamp, memory_id) >= (place.from_time, place.from_id)
                ORDER BY stamp, memory_id LIMIT at_most) held;
        ELSIF place.pass = 3 THEN
            SELECT array_agg(id), array_agg(place.from_time), array_agg(number) INTO ids, times, keys
            FROM routines.agent_ids(address, coalesce(nullif(place.from_id, '')::bigint, 0), at_most);
        ELSIF routines.open_relayer() THEN
            SELECT array_agg(id), array_agg(updated_at), array_agg(id) INTO ids, times, keys FROM (
                SELECT * FROM memory_api.relayer_rows()
                WHERE owner = address AND (updated_at, id) >= (place.from_time, place.from_id)
                ORDER BY updated_at, id LIMIT at_most) stored;
        ELSE
            -- Mending the link begins another recheck.
            ids := NULL;
            keys := NULL;
        END IF;
        IF place.pass > 1 THEN
            SELECT array_agg(id) INTO ids FROM unnest(ids) AS id
            WHERE NOT EXISTS (SELECT FROM routines.live_row(feed_owner, id));
        END IF;
        IF ids IS NOT NULL THEN
            PERFORM routines.publish(feed_owner, address, ids, NULL, true, false);
        END IF;

        rows_read := rows_read + coalesce(cardinality(keys), 0);
        place := CASE WHEN cardinality(keys) = at_most
            THEN ROW(feed_owner, began, place.batches + 1, place.pass, times[at_most], keys[at_most])::memory_api.rechecks
            ELSE ROW(feed_owner, began, place.batches + 1, nullif(place.pass + 1, 4), '-infinity', '')::memory_api.rechecks END;
    END LOOP;
    DELETE FROM memory_api.rechecks WHERE owner_id = feed_owner;
    INSERT INTO memory_api.rechecks SELECT place.*;
    RETURN place.pass IS NULL;
END $$;
