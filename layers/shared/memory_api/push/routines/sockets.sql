-- The first two run with our rights, so that the read functions need none on the tables.

-- `needs_notifier` is true for only one of the sockets that find no notifier running.
CREATE FUNCTION routines.add_socket(
    socket_id text, gateway_name text, watched text, key bytea, proof jsonb, at_most integer,
    OUT is_added boolean, OUT needs_notifier boolean
) LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    moment timestamptz := memory_api.clock();
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('memory_api.watchers'), hashtext(routines.unless_restoring(watched)));
    is_added := count(*) < at_most FROM memory_api.watchers WHERE owner = watched AND url IS NULL AND id <> socket_id;
    IF is_added THEN
        INSERT INTO memory_api.watchers (id, gateway, owner, created_at, key_hash, credential)
        VALUES (socket_id, gateway_name, watched, moment, key, proof) ON CONFLICT DO NOTHING;
    ELSE
        -- Only a signal finds out which of them have gone unannounced, or lost their credential.
        UPDATE memory_api.watchers SET owed_since = moment WHERE id = ANY (ARRAY(
            SELECT id FROM memory_api.watchers
            WHERE owner = watched AND url IS NULL AND owed_since IS NULL
              AND coalesce(told_at, created_at) < moment - interval '1 minute' FOR UPDATE SKIP LOCKED));
    END IF;
    UPDATE memory_api.gateways SET tended_until = moment + interval '10 seconds'
    WHERE name = gateway_name AND tended_until < moment AND NOT ends_with_notifier;
    needs_notifier := FOUND;
END $$;

CREATE FUNCTION routines.remove_socket(socket_id text) RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    DELETE FROM memory_api.watchers WHERE id = routines.unless_restoring(socket_id) AND url IS NULL
$$;

-- Those of a process that has died, and those that API Gateway has ended for their age.
CREATE FUNCTION routines.purge_sockets() RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    moment timestamptz := memory_api.clock();
    purged bigint;
BEGIN
    PERFORM routines.lock_watchers();
    DELETE FROM memory_api.gateways WHERE ends_with_notifier AND tended_until < moment - interval '10 seconds';
    DELETE FROM memory_api.watchers WHERE url IS NULL AND created_at < moment - (
        CASE (SELECT ends_with_notifier FROM memory_api.gateways WHERE name = gateway)
        WHEN true THEN NULL WHEN false THEN interval '2 hours 5 minutes' ELSE interval '5 seconds' END);
    GET DIAGNOSTICS purged = ROW_COUNT;
    RETURN purged;
END $$;
