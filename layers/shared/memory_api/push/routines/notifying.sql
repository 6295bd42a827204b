-- A notifier's rounds. Any number may run at once. Whoever waits for several watchers' rows holds
-- this lock first, so that no two wait for each other.
CREATE FUNCTION routines.lock_watchers() RETURNS void LANGUAGE sql AS $$
    SELECT pg_advisory_xact_lock(hashtext('memory_api.watchers'))
$$;

-- It changes whenever every owner's feed may have: with a resync, a truncation, a recheck, and
-- a restart, which cannot be told from a failover or a restore.
CREATE FUNCTION routines.feeds_state() RETURNS text LANGUAGE sql STABLE AS $$
    SELECT concat_ws(' ', generation, routines.this_server(), attachment, extract(epoch FROM recheck_began_at),
                     EXISTS (SELECT FROM memory_api.incidents WHERE kind = 'truncated'))
    FROM memory_api.state WHERE singleton
$$;

-- Says whether the state was news to this gateway, all of whose watchers are then owed a signal.
CREATE FUNCTION routines.tend_gateway(gateway_name text, is_a_process boolean) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    moment timestamptz := memory_api.clock();
    state text := routines.feeds_state();
    known memory_api.gateways := (SELECT gateways FROM memory_api.gateways WHERE name = gateway_name);
    -- A process that has been silent may have been taken for dead, and its sockets forgotten.
    is_news boolean := known.feeds_state IS DISTINCT FROM state OR is_a_process AND known.tended_until < moment;
BEGIN
    IF is_news THEN
        PERFORM routines.lock_watchers();
        UPDATE memory_api.watchers SET owed_since = moment
        WHERE gateway = gateway_name AND NOT is_disabled AND owed_since IS NULL;
    END IF;
    IF is_news OR known.tended_until < moment + interval '5 seconds' THEN
        INSERT INTO memory_api.gateways VALUES (gateway_name, moment + interval '10 seconds', is_a_process, state)
        ON CONFLICT (name) DO UPDATE SET tended_until = excluded.tended_until, feeds_state = excluded.feeds_state;
    END IF;
    RETURN is_news;
END $$;

CREATE FUNCTION routines.is_watched(gateway_name text) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT EXISTS (SELECT FROM memory_api.watchers WHERE gateway IN (gateway_name, 'webhooks') AND NOT is_disabled)
$$;

-- `unpublished` has the watched owners whose changes wait in the outbox. It steps from one owner's
-- entries to the next's, and never looks at a watcher whose owner has none.
CREATE FUNCTION routines.begin_round(
    gateway_name text, is_a_process boolean, OUT is_news boolean, OUT is_watched boolean, OUT unpublished text[]
) LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off SET enable_bitmapscan = off
AS $$
BEGIN
    PERFORM routines.unless_restoring(NULL);
    PERFORM routines.tend_gateway('webhooks', false);
    is_news := routines.tend_gateway(gateway_name, is_a_process);
    is_watched := routines.is_watched(gateway_name);
    unpublished := ARRAY(
        WITH RECURSIVE waiting AS (
            (SELECT owner_key, owner FROM memory_api.outbox WHERE is_watched ORDER BY owner_key LIMIT 1)
            UNION ALL
            SELECT next.* FROM waiting CROSS JOIN LATERAL (
                SELECT owner_key, owner FROM memory_api.outbox
                WHERE owner_key > waiting.owner_key ORDER BY owner_key LIMIT 1) next
        )
        SELECT owner FROM waiting WHERE EXISTS (
            SELECT FROM memory_api.watchers WHERE watchers.owner = waiting.owner
               AND (gateway IN (gateway_name, 'webhooks') AND NOT is_disabled) IS TRUE OFFSET 0));
END $$;

-- From what has been published, by anyone, to the watchers who are owed a signal for it.
CREATE FUNCTION routines.spread_stirrings() RETURNS void LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off SET enable_bitmapscan = off
SET enable_hashjoin = off SET enable_mergejoin = off
AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM memory_api.stirrings WHERE owner_id > 0) THEN
        RETURN;
    END IF;
    PERFORM routines.lock_watchers();
    WITH taken AS (DELETE FROM memory_api.stirrings WHERE owner_id > 0 RETURNING *)
    UPDATE memory_api.watchers SET owed_since = since
    FROM (
        SELECT watcher.id, min(stirred_at) FROM taken CROSS JOIN LATERAL (
            SELECT id FROM memory_api.watchers
            WHERE owner = (SELECT address FROM memory_api.owners WHERE id = owner_id)
              AND owed_since IS NULL AND is_disabled IS FALSE OFFSET 0) watcher
        GROUP BY watcher.id
    ) AS owed (watcher_id, since)
    WHERE id = watcher_id AND owed_since IS NULL AND is_disabled IS FALSE;
END $$;

-- Gives signals to the caller for some seconds, after which another may send them. A retry leaves
-- later changes owed, since a receiver may take its id for one that it has already dealt with.
CREATE FUNCTION routines.claim_signals(gateway_name text, slow boolean, at_most integer, seconds float8)
RETURNS SETOF text LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off SET enable_bitmapscan = off
SET enable_sort = off
AS $$
DECLARE
    moment timestamptz := memory_api.clock();
BEGIN
    RETURN QUERY
    UPDATE memory_api.watchers
    SET sending_since = coalesce(sending_since, owed_since), not_before = moment + make_interval(secs => seconds),
        owed_since = CASE WHEN sending_since IS NOT NULL THEN owed_since END
    WHERE id = ANY (ARRAY(
        SELECT id FROM memory_api.watchers
        WHERE gateway = gateway_name AND not_before <= moment AND (owed_since IS NOT NULL OR sending_since IS NOT NULL)
          AND is_slow = slow
        ORDER BY not_before LIMIT at_most FOR UPDATE SKIP LOCKED))
    RETURNING json_build_object(
        'id', id, 'owner', owner, 'key_hash', encode(key_hash, 'base64'), 'credential', credential, 'url', url,
        'secret', secret, 'since', routines.rfc3339(sending_since), 'failures', failures,
        'age', extract(epoch FROM moment - created_at))::text;
END $$;

-- `outcomes` are those of `push/signals.py`. One that comes after another notifier's changes nothing.
CREATE FUNCTION routines.settle_signals(outcomes jsonb) RETURNS void LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off SET enable_bitmapscan = off
AS $$
DECLARE
    moment timestamptz := memory_api.clock();
    outcome record;
BEGIN
    PERFORM routines.lock_watchers();
    FOR outcome IN SELECT * FROM jsonb_to_recordset(outcomes)
        AS (id text, since timestamptz, kind text, pause float8, error text, is_slow boolean)
    LOOP
        IF outcome.kind = 'ended' THEN
            DELETE FROM memory_api.watchers WHERE id = outcome.id AND url IS NULL;
        END IF;
        UPDATE memory_api.watchers
        SET not_before = moment + make_interval(secs => outcome.pause),
            sending_since = CASE WHEN outcome.kind IN ('failed', 'put_off') THEN sending_since END,
            owed_since = CASE WHEN outcome.kind <> 'ended' THEN owed_since END,
            is_disabled = outcome.kind = 'ended', is_slow = coalesce(outcome.is_slow, is_slow),
            told_at = CASE WHEN outcome.kind = 'sent' THEN moment ELSE told_at END,
            failures = CASE outcome.kind WHEN 'sent' THEN 0 WHEN 'failed' THEN failures + 1 ELSE failures END,
            last_error = coalesce(outcome.error, last_error),
            last_error_at = CASE WHEN outcome.error IS NULL THEN last_error_at ELSE moment END
        WHERE id = outcome.id AND sending_since = outcome.since;
    END LOOP;
END $$;

-- How long the oldest signal has waited for a notifier. A receiver's own failures do not count.
CREATE FUNCTION routines.signal_lag() RETURNS float8 LANGUAGE sql STABLE AS $$
    SELECT coalesce(extract(epoch FROM memory_api.clock() - least(
        (SELECT min(coalesce(sending_since, owed_since)) FROM memory_api.watchers
         WHERE (owed_since IS NOT NULL OR sending_since IS NOT NULL) AND failures = 0),
        (SELECT min(stirred_at) FROM memory_api.stirrings JOIN memory_api.owners ON id = owner_id
         WHERE EXISTS (SELECT FROM memory_api.watchers WHERE owner = address AND NOT is_disabled)))), 0)
$$;
