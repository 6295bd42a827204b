-- The expiry sweep's queue. A check moves on in short turns, each saved as it ends.

-- Moves a batch of publishers' requests into the queue. It waits for no publisher.
CREATE FUNCTION routines.queue_expiry_checks() RETURNS bigint LANGUAGE sql AS $$
    WITH requested AS (
        SELECT id, address, check_requested_at FROM memory_api.owners
        WHERE check_requested_at IS NOT NULL LIMIT 2000 FOR NO KEY UPDATE SKIP LOCKED
    ), cleared AS (
        UPDATE memory_api.owners SET check_requested_at = NULL FROM requested
        WHERE owners.id = requested.id
    ), queued AS (
        INSERT INTO memory_api.expiry_checks AS checks (
            owner_id, due_at, rank, requested_at, last_requested_at)
        SELECT id, memory_api.clock(), -extract(epoch FROM last_stamp), check_requested_at,
               memory_api.clock()
        FROM requested, routines.last_stamp(id) WHERE address ~ '^0x[0-9a-fA-F]{1,64}$' ORDER BY id
        ON CONFLICT (owner_id) DO UPDATE SET
            requested_at = least(checks.requested_at, excluded.requested_at),
            last_requested_at = excluded.last_requested_at,
            failures = CASE WHEN checks.began_at IS NULL THEN 0 ELSE checks.failures END,
            -- A check in progress keeps its place, and is followed by another.
            due_at = CASE WHEN checks.began_at IS NULL THEN excluded.due_at ELSE checks.due_at END,
            rank = CASE WHEN checks.began_at IS NULL THEN excluded.rank ELSE checks.rank END
    )
    SELECT count(*) FROM requested
$$;

-- Whether a renewal is likely: a memory on Walrus expires within two weeks, or lapsed within a day.
-- Our dates are estimates and epochs run late, so one that looks lapsed may yet be renewed in time.
CREATE FUNCTION routines.is_near_expiry(owner bigint) RETURNS boolean LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off
SET enable_bitmapscan = off SET enable_sort = off
AS $$
DECLARE
    earliest timestamptz := memory_api.clock() - interval '1 day';
    latest timestamptz := memory_api.clock() + interval '14 days';
BEGIN
    RETURN EXISTS (
        SELECT FROM memory_api.shelves CROSS JOIN LATERAL (
            SELECT FROM memory_api.feed
            WHERE owner_id = shelves.owner_id AND shelf = shelves.shelf AND blob_id IS NOT NULL
              AND routines.or_never(expires_at) BETWEEN earliest AND latest
            ORDER BY routines.or_never(expires_at) LIMIT 1
        ) memory
        WHERE owner_id = owner AND first_expiry <= latest AND last_expiry >= earliest);
END $$;

-- An owner near an expiry is checked hourly, whatever the back-off. The five minutes to spare are
-- for the next round to begin, and for the check itself.
CREATE PROCEDURE routines.postpone_expiry_check(owner bigint, delay interval)
LANGUAGE plpgsql AS $$
BEGIN
    IF delay > '55 minutes' AND routines.is_near_expiry(owner) THEN
        delay := '55 minutes';
    END IF;
    UPDATE memory_api.expiry_checks
    SET due_at = memory_api.clock() + delay, rank = extract(epoch FROM memory_api.clock() + delay)
    WHERE owner_id = owner;
END $$;

-- Makes due the owners who were given a long wait, and are near an expiry now. It waits for no one.
CREATE PROCEDURE routines.hasten_expiry_checks() LANGUAGE sql AS $$
    UPDATE memory_api.expiry_checks
    SET due_at = memory_api.clock(), rank = extract(epoch FROM memory_api.clock())
    WHERE owner_id = ANY (ARRAY(
        SELECT owner_id FROM memory_api.expiry_checks
        WHERE due_at > (SELECT memory_api.clock() + interval '1 hour') AND routines.is_near_expiry(owner_id)
        FOR UPDATE SKIP LOCKED))
$$;

-- Makes an owner due. A check in progress is dropped, since its listing may be from before a renewal.
CREATE PROCEDURE routines.restart_expiry_check(owner bigint) LANGUAGE sql AS $$
    INSERT INTO memory_api.expiry_checks AS checks (owner_id, due_at, rank)
    VALUES (owner, memory_api.clock(), 0)
    ON CONFLICT (owner_id) DO UPDATE SET
        due_at = excluded.due_at, rank = least(checks.rank, 0), turn = checks.turn + 1, failures = 0,
        began_at = NULL, chain_cursor = NULL, apply_through = NULL;
    DELETE FROM memory_api.listed_blobs WHERE owner_id = owner;
$$;

-- One minute, doubling up to a day.
CREATE FUNCTION routines.back_off(failures integer) RETURNS interval
LANGUAGE sql IMMUTABLE AS $$
    SELECT least(interval '1 minute' * 2 ^ least(failures - 1, 11), interval '24 hours')
$$;

-- Takes the next owner's turn. If the run dies, the owner is due again two minutes later.
CREATE FUNCTION routines.claim_expiry_check()
RETURNS TABLE (owner_id bigint, address text, turn bigint, chain_cursor text, listed boolean)
LANGUAGE plpgsql SET enable_sort = off SET jit = off AS $$
#variable_conflict use_column
DECLARE
    moment timestamptz := memory_api.clock();
    claimed memory_api.expiry_checks;
BEGIN
    LOOP
        UPDATE memory_api.expiry_checks SET turn = turn + 1, began_at = coalesce(began_at, moment)
        WHERE owner_id = (
            SELECT owner_id FROM memory_api.expiry_checks
            WHERE rank <= extract(epoch FROM moment)::float8 AND due_at <= moment
            ORDER BY rank LIMIT 1 FOR UPDATE SKIP LOCKED)
        RETURNING * INTO claimed;
        EXIT WHEN NOT FOUND;

        IF EXISTS (SELECT FROM memory_api.feed
                   WHERE owner_id = claimed.owner_id AND NOT superseded AND blob_id IS NOT NULL) THEN
            CALL routines.postpone_expiry_check(claimed.owner_id, '2 minutes');
            RETURN QUERY SELECT id, address, claimed.turn, claimed.chain_cursor,
                                claimed.apply_through IS NOT NULL
                         FROM memory_api.owners WHERE id = claimed.owner_id;
            RETURN;
        END IF;
        DELETE FROM memory_api.expiry_checks WHERE owner_id = claimed.owner_id;
        DELETE FROM memory_api.listed_blobs WHERE owner_id = claimed.owner_id;
    END LOOP;
END $$;

-- Takes one owner's turn, due or not, even from a run that holds it.
CREATE FUNCTION routines.seize_expiry_check(owner bigint)
RETURNS TABLE (owner_id bigint, address text, turn bigint, chain_cursor text, listed boolean)
LANGUAGE sql AS $$
    CALL routines.postpone_expiry_check(owner, '2 minutes');
    UPDATE memory_api.expiry_checks SET turn = turn + 1, began_at = coalesce(began_at, memory_api.clock())
    WHERE owner_id = owner
    RETURNING owner_id, (SELECT address FROM memory_api.owners WHERE id = owner), turn, chain_cursor,
              apply_through IS NOT NULL
$$;

-- Saves listed blobs. With no cursor the listing is whole; with one, the owner goes to the back.
CREATE PROCEDURE routines.save_listing(
    owner bigint, my_turn bigint, blob_ids text[], end_epochs integer[], next_cursor text
) LANGUAGE plpgsql AS $$
BEGIN
    UPDATE memory_api.expiry_checks SET
        failures = 0, chain_cursor = next_cursor, applied_stamp = 'epoch', applied_id = '',
        apply_through = (SELECT * FROM routines.last_stamp(owner) WHERE next_cursor IS NULL)
    WHERE owner_id = owner AND turn = my_turn;
    IF FOUND THEN
        INSERT INTO memory_api.listed_blobs AS listed SELECT owner, * FROM unnest(blob_ids, end_epochs)
        ON CONFLICT (owner_id, blob_id)
        DO UPDATE SET end_epoch = greatest(listed.end_epoch, excluded.end_epoch);
    END IF;
END $$;

-- Ends a turn early. After a failure the owner waits. Sui's cursors last about an hour, so a
-- listing that fails twice at the same cursor starts again.
CREATE PROCEDURE routines.end_expiry_turn(owner bigint, my_turn bigint, failed boolean)
LANGUAGE plpgsql AS $$
DECLARE
    ended memory_api.expiry_checks;
BEGIN
    UPDATE memory_api.expiry_checks SET failures = failures + failed::integer
    WHERE owner_id = owner AND turn = my_turn RETURNING * INTO ended;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    IF failed AND ended.apply_through IS NULL AND (ended.chain_cursor IS NULL OR ended.failures > 1) THEN
        UPDATE memory_api.expiry_checks SET began_at = NULL, chain_cursor = NULL WHERE owner_id = owner;
        DELETE FROM memory_api.listed_blobs WHERE owner_id = owner;
    END IF;
    CALL routines.postpone_expiry_check(
        owner, CASE WHEN failed THEN routines.back_off(ended.failures) ELSE '0' END);
END $$;

-- Gives one batch of an owner's memories their leases, and publishes what clients can see of that.
-- Returns how many leases were new or changed, or null when the turn has nothing more to apply.
CREATE FUNCTION routines.apply_listing(
    owner bigint, my_turn bigint, epoch bigint, started_ms bigint, duration_ms bigint
) RETURNS integer LANGUAGE plpgsql
SET lock_timeout = '5s' SET jit = off SET enable_seqscan = off SET enable_bitmapscan = off
AS $$
DECLARE
    owner_address text := (SELECT address FROM memory_api.owners WHERE id = owner);
    progress memory_api.expiry_checks;
    batch memory_api.feed[];
    changed text[];
BEGIN
    PERFORM routines.open_relayer();
    PERFORM routines.lock_owner(owner_address);
    SELECT * INTO progress FROM memory_api.expiry_checks
    WHERE owner_id = owner AND turn = my_turn FOR UPDATE;
    batch := ARRAY(
        SELECT feed FROM memory_api.feed
        WHERE owner_id = owner AND NOT superseded AND stamp <= progress.apply_through
          AND (stamp, memory_id) > (progress.applied_stamp, progress.applied_id)
        ORDER BY stamp, memory_id LIMIT 2000);
    IF cardinality(batch) = 0 THEN
        RETURN NULL;
    END IF;

    WITH leased AS (
        INSERT INTO memory_api.leases AS lease
        SELECT owner, memory.memory_id, memory.blob_id, listed.end_epoch,
               'epoch'::timestamptz + interval '1 millisecond' * least(253402300799000, greatest(
                   0, started_ms + (listed.end_epoch - epoch)::numeric * duration_ms)),
               routines.within_integer(source.end_epoch)
        FROM unnest(batch) WITH ORDINALITY memory
        JOIN (
            SELECT end_epoch, ordinality
            FROM routines.source_rows(owner_address, ARRAY(SELECT memory_id FROM unnest(batch)), true) WITH ORDINALITY
        ) source USING (ordinality)
        CROSS JOIN LATERAL (
            SELECT end_epoch FROM memory_api.listed_blobs
            WHERE owner_id = owner AND blob_id = memory.blob_id LIMIT 1
        ) listed
        ON CONFLICT (owner_id, memory_id) DO UPDATE SET
            blob_id = excluded.blob_id, end_epoch = excluded.end_epoch,
            expires_at = excluded.expires_at, relayer_end_epoch = excluded.relayer_end_epoch
        WHERE lease.* IS DISTINCT FROM excluded.*
        RETURNING memory_id
    )
    SELECT coalesce(array_agg(memory_id), '{}') INTO changed FROM leased;
    PERFORM routines.publish(owner, owner_address, changed, NULL, true, false);

    UPDATE memory_api.expiry_checks SET
        applied_stamp = (batch[cardinality(batch)]).stamp,
        applied_id = (batch[cardinality(batch)]).memory_id
    WHERE owner_id = owner;
    RETURN cardinality(changed);
END $$;

-- Schedules the owner's next check, and returns how many memories' blobs were not found.
CREATE FUNCTION routines.finish_expiry_check(owner bigint, my_turn bigint)
RETURNS bigint LANGUAGE plpgsql
SET jit = off SET enable_seqscan = off SET enable_bitmapscan = off
AS $$
DECLARE
    ended memory_api.expiry_checks;
    missing bigint;
    digest numeric;
    oldest timestamptz;
    asked_again boolean;
BEGIN
    SELECT * INTO ended FROM memory_api.expiry_checks
    WHERE owner_id = owner AND turn = my_turn FOR UPDATE;
    IF NOT FOUND THEN
        RETURN 0;
    END IF;

    SELECT count(*), sum(memory_key), min(stamp) FILTER (WHERE lease.found IS NULL)
    INTO missing, digest, oldest
    FROM memory_api.feed
    LEFT JOIN LATERAL (
        SELECT true AS found FROM memory_api.leases
        WHERE owner_id = owner AND memory_id = feed.memory_id COLLATE "default" LIMIT 1
    ) lease ON true
    LEFT JOIN LATERAL (
        SELECT true AS found FROM memory_api.listed_blobs
        WHERE owner_id = owner AND blob_id = feed.blob_id LIMIT 1
    ) listed ON true
    WHERE owner_id = owner AND NOT superseded AND blob_id IS NOT NULL
      AND (lease.found AND listed.found) IS NULL;

    asked_again := coalesce(ended.last_requested_at > ended.began_at, false);
    ended.misses := CASE WHEN digest = ended.missing_digest THEN ended.misses + 1 ELSE 1 END;
    UPDATE memory_api.expiry_checks SET
        began_at = NULL, apply_through = NULL, failures = 0, misses = ended.misses, missing_digest = digest,
        unresolved_since = oldest, requested_at = CASE WHEN asked_again THEN last_requested_at END
    WHERE owner_id = owner;
    DELETE FROM memory_api.listed_blobs WHERE owner_id = owner;
    CALL routines.postpone_expiry_check(owner, CASE
        WHEN asked_again THEN '0'
        WHEN missing > 0 THEN routines.back_off(ended.misses)
        ELSE '24 hours' END);
    RETURN missing;
END $$;

-- In seconds: the oldest memory with no expiry from the chain, and the longest wait for a check.
-- A blob that is gone for good keeps the first growing; only the second means a stalled sweep.
CREATE FUNCTION routines.expiry_ages() RETURNS TABLE (unresolved float8, unchecked float8)
LANGUAGE sql AS $$
    SELECT greatest(extract(epoch FROM memory_api.clock() - min(least(requested_at, unresolved_since))), 0),
           greatest(extract(epoch FROM memory_api.clock() - min(least(requested_at, due_at))), 0)
    FROM memory_api.expiry_checks
$$;
