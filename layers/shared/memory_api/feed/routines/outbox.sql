-- From the outbox to `publish`. Readers and maintenance both come this way.

-- The transactions whose entries a snapshot cannot see. Looking at none of those keeps a poll quick
-- beside a huge write that has yet to commit. Ids that this server has not reached are left out,
-- since a restore can bring entries with such ids.
CREATE FUNCTION routines.running_transactions(snapshot pg_snapshot) RETURNS int8multirange
LANGUAGE sql STABLE AS $$
    -- A snapshot reads "xmin:xmax:running,running". Rewriting that costs less than a subquery.
    SELECT concat(
        '{[', pg_snapshot_xmax(snapshot), ',',
        pg_snapshot_xmax(snapshot)::text::bigint + greatest(age(pg_snapshot_xmax(snapshot)::xid), 0), ')',
        regexp_replace(split_part(snapshot::text, ':', 3), ',?(\d+)', ',[\1,\1]', 'g'),
        '}')::int8multirange
$$;

-- An owner's entries by transaction and time. They start at its mark, before which all are published.
CREATE FUNCTION routines.unpublished(owner_id bigint, address text)
RETURNS TABLE (place tid, transaction_id bigint, written_at timestamptz, from_relayer boolean, memory_id text)
LANGUAGE sql STABLE AS $$
    SELECT entry.*
    FROM (
        SELECT unnest(coalesce(unread, '{[0,)}') - routines.running_transactions(pg_current_snapshot())),
               transaction_id, written_at
        FROM (SELECT) always
        LEFT JOIN routines.outbox_mark(owner_id) mark ON mark.server_started_at = pg_postmaster_start_time()
    ) AS look_up (span, last_transaction, last_time)
    CROSS JOIN LATERAL (
        SELECT ctid, transaction_id, written_at, from_relayer, memory_id FROM memory_api.outbox
        WHERE owner_key = routines.owner_key(address) AND owner = address
          AND (transaction_id, written_at)
              >= (lower(span), CASE WHEN lower(span) = last_transaction THEN last_time ELSE '-infinity' END)
          AND transaction_id < coalesce(upper(span), 9223372036854775807)
        ORDER BY transaction_id, written_at
    ) entry
$$;

CREATE FUNCTION routines.outbox_mark(owner bigint) RETURNS SETOF memory_api.outbox_marks
LANGUAGE sql STABLE AS $$
    SELECT * FROM memory_api.outbox_marks WHERE owner_id = owner ORDER BY moves DESC LIMIT 1
$$;

-- Publishes an owner's first entries, and returns how many. The caller holds its lock.
CREATE FUNCTION routines.publish_batch(owner bigint, address text, at_most integer)
RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    -- Moving the mark costs more than stepping over this many deleted entries.
    entries_between_marks CONSTANT integer := 16;
    batch record;
BEGIN
    WITH entries AS (
        SELECT * FROM routines.unpublished(owner, address) LIMIT at_most
    ), taken AS (
        DELETE FROM memory_api.outbox WHERE ctid = ANY (ARRAY(SELECT place FROM entries))
    )
    SELECT count(*)::integer AS size, array_agg(memory_id) AS ids, array_agg(written_at) AS times,
           bool_or(from_relayer) AS from_relayer, max(transaction_id) AS last_transaction,
           pg_current_snapshot() AS snapshot
    INTO batch FROM entries;

    IF batch.size > 0 THEN
        PERFORM routines.publish(owner, address, batch.ids, batch.times, batch.from_relayer, false);
    END IF;
    IF batch.size = at_most OR batch.size > random() * entries_between_marks THEN
        PERFORM routines.move_mark(
            owner, batch.snapshot, batch.last_transaction, batch.times[batch.size], batch.size = at_most);
    END IF;
    RETURN batch.size;
END $$;

-- After a batch that was read under `snapshot`, and ended with this transaction and time.
CREATE FUNCTION routines.move_mark(
    owner bigint, snapshot pg_snapshot, last_transaction bigint, last_time timestamptz, cut_short boolean
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    first_unseen bigint := pg_snapshot_xmax(snapshot)::text;
    -- A snapshot does not list its own transaction as running.
    finished int8multirange := multirange(int8range(0, least(
        first_unseen, routines.own_transaction(), CASE WHEN cut_short THEN last_transaction END))
    ) - routines.running_transactions(snapshot);
    mark memory_api.outbox_marks;
BEGIN
    DELETE FROM memory_api.outbox_marks
    WHERE owner_id = owner AND moves = (SELECT moves FROM routines.outbox_mark(owner))
    RETURNING * INTO mark;
    INSERT INTO memory_api.outbox_marks VALUES (
        owner, coalesce(mark.moves, 0) + 1, pg_postmaster_start_time(),
        CASE WHEN mark.server_started_at = pg_postmaster_start_time() THEN mark.unread ELSE '{[0,)}' END - finished,
        -- An id from a restore may yet be given to a transaction here, whose entries must be seen.
        CASE WHEN last_transaction < first_unseen THEN last_transaction ELSE -1 END, last_time);
END $$;

-- Publishes an owner's outbox, and then rechecks the owner if that is due, for about a tenth of a
-- second. It says how many entries it cleared. `progress` is null once nothing is left that was
-- committed before the call. Otherwise it changes whenever anyone gets further, and is negative if
-- this call did. The wait for a lock is short, because it holds a connection. Commit at once.
CREATE FUNCTION routines.publish_outbox(address text, OUT cleared integer, OUT progress bigint)
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET lock_timeout = '50ms' SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET jit = off
AS $$
DECLARE
    batch_size CONSTANT integer := 2000;
    ends_at timestamptz := clock_timestamp() + interval '100 milliseconds';
    in_doubt boolean := EXISTS (
        SELECT FROM memory_api.state
        WHERE singleton AND (recheck_began_at IS NOT NULL OR EXISTS (SELECT FROM memory_api.incidents)));
    owner bigint;
    size integer;
BEGIN
    cleared := 0;
    BEGIN
        IF in_doubt THEN
            PERFORM routines.recheck_after_truncation();
        END IF;
        owner := routines.lock_owner(address);
        LOOP
            size := routines.publish_batch(owner, address, batch_size);
            cleared := cleared + size;
            IF size < batch_size AND NOT in_doubt THEN
                RETURN;
            ELSIF size < batch_size THEN
                IF routines.recheck_batch(owner, address, batch_size) THEN
                    RETURN;
                END IF;
            END IF;
            EXIT WHEN clock_timestamp() > ends_at;
        END LOOP;
        progress := -routines.own_transaction();
        RETURN;
    EXCEPTION
        WHEN lock_not_available THEN
            cleared := 0;
        -- The relayer's table has changed since the last check.
        WHEN syntax_error_or_access_rule_violation THEN
            cleared := 0;
            IF routines.check_relayer() IS NULL THEN
                RAISE;
            END IF;
    END;
    -- This call did nothing, but the one that holds the lock may have.
    SELECT id INTO owner FROM memory_api.owners WHERE owners.address = $1;
    progress := coalesce((SELECT moves FROM routines.outbox_mark(owner)), 0)
              + coalesce((SELECT batches FROM memory_api.rechecks WHERE owner_id = owner), 0);
END $$;
