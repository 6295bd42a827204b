-- Noticing that the feed no longer follows the relayer's table, and who is refused meanwhile.

-- The fault that the last check found, and any that a trigger has met since.
CREATE FUNCTION routines.relayer_faults() RETURNS SETOF text LANGUAGE sql STABLE AS $$
    SELECT kind FROM memory_api.incidents WHERE kind <> 'truncated'
$$;

-- The table that the feed follows, or should. Null if there is none, or if it is to be ignored.
CREATE FUNCTION routines.relayer_table() RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN attachment <> 'never' THEN relayer_table ELSE (
        SELECT format('%s.%I', relnamespace::regnamespace, relname) FROM pg_class
        WHERE relname = 'vector_entries' AND relkind IN ('r', 'p') AND relpersistence <> 't' LIMIT 1) END
    FROM memory_api.state
$$;

-- What is wrong with the link right now, or null.
CREATE FUNCTION routines.find_relayer_fault() RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
    entries oid := to_regclass(routines.relayer_table());
    members oid[] := ARRAY(SELECT routines.table_tree(entries));
BEGIN
    IF 'relayer_detached' IN (SELECT routines.relayer_faults()) THEN
        RETURN 'relayer_detached';
    ELSIF routines.relayer_table() IS NULL THEN
        RETURN NULL;
    -- Also after the whole database is restored from before `attach`.
    ELSIF (SELECT attachment FROM memory_api.state) = 'never' THEN
        RETURN 'relayer_not_attached';
    ELSIF entries IS NULL THEN
        RETURN 'relayer_table_missing';
    ELSIF EXISTS (SELECT FROM pg_subscription_rel WHERE srrelid = ANY (members))
       OR EXISTS (SELECT FROM pg_foreign_table WHERE ftrelid = ANY (members)) THEN
        RETURN 'relayer_table_subscribed';
    ELSIF EXISTS (
        SELECT FROM routines.relayer_columns() LEFT JOIN pg_attribute ON attrelid = entries AND attname = name
        WHERE (atttypid = ANY (types) AND (attnotnull OR NOT required)) IS NOT TRUE
    ) THEN
        RETURN 'relayer_column_missing';
    END IF;
    RETURN CASE bool_and(member <> entries AND mode IS NULL)
        WHEN true THEN 'relayer_child_unwatched' WHEN false THEN 'relayer_triggers_missing' END
    FROM routines.unwatched(entries) WHERE mode IS DISTINCT FROM 'O';
END $$;

-- Returns the link's fault, and records it. If there is none but changes may have been missed, as
-- when a fault has gone away, it begins a recheck.
CREATE FUNCTION routines.check_relayer() RETURNS text LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET lock_timeout = '1s' SET jit = off AS $$
DECLARE
    locked boolean;
    was jsonb;
    seen jsonb;
    recorded text;
    truncated boolean;
    fault text;
BEGIN
    -- Nearly every call finds nothing to record, and so takes no lock.
    FOREACH locked IN ARRAY '{false, true}'::boolean[] LOOP
        IF locked THEN
            PERFORM FROM memory_api.state FOR UPDATE;
        END IF;
        -- Read first, so that nothing is recorded as sound that the check did not cover.
        seen := routines.fingerprint();
        SELECT fingerprint, (SELECT * FROM routines.relayer_faults() LIMIT 1),
               EXISTS (SELECT FROM memory_api.incidents WHERE kind = 'truncated')
        INTO was, recorded, truncated FROM memory_api.state WHERE singleton;
        IF recorded IS NULL AND was = seen AND NOT truncated THEN
            RETURN NULL;
        ELSIF routines.is_half_restored() THEN
            RETURN 'restore_unfinished';
        END IF;
        fault := routines.find_relayer_fault();
        IF fault = recorded THEN
            RETURN fault;
        END IF;
    END LOOP;

    PERFORM routines.recheck_after_truncation();
    DELETE FROM memory_api.incidents WHERE kind <> 'truncated';
    IF fault IS NOT NULL THEN
        INSERT INTO memory_api.incidents (kind, happened_at) VALUES (fault, memory_api.clock());
        RETURN fault;
    ELSIF FOUND OR routines.may_have_changed_rows(was, seen) THEN
        PERFORM routines.begin_recheck();
    END IF;
    PERFORM routines.trust_fingerprint(seen);
    RETURN NULL;
END $$;

-- 0.2.0 goes by `table_oids`, and takes a null there for a fresh start.
CREATE FUNCTION routines.trust_fingerprint(seen jsonb) RETURNS void LANGUAGE sql AS $$
    UPDATE memory_api.state SET fingerprint = seen, table_oids = NULL
$$;

-- Every read starts here, and each connection checks the link once a second. It returns an obstacle
-- only if no owner at all can be served. A restore brings the next check forward.
CREATE FUNCTION routines.check_if_due() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    this_second text := ('memory_api.memories'::regclass::oid::bigint << 31) + date_part('epoch', memory_api.clock())::bigint;
BEGIN
    IF current_setting('memory_api.checked', true) = this_second THEN
        RETURN NULL;
    END IF;
    BEGIN
        IF routines.check_relayer() = 'restore_unfinished' THEN
            RETURN 'restore_unfinished';
        END IF;
    EXCEPTION WHEN lock_not_available THEN
        RETURN 'link_check_locked';
    END;
    PERFORM set_config('memory_api.checked', this_second, false);
    RETURN NULL;
END $$;

-- For maintenance, while the table itself has our triggers. It gives them to tables that have come to
-- inherit from it, and enables them ALWAYS again. It never queues for a lock, which would make the
-- relayer's writers queue behind it, and says whether it got them all.
CREATE FUNCTION routines.tend_link() RETURNS boolean LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET lock_timeout = '1ms' SET jit = off AS $$
DECLARE
    entries oid := to_regclass(routines.relayer_table());
    busy regclass;
BEGIN
    IF entries IS NULL OR routines.find_relayer_fault() <> 'relayer_child_unwatched' THEN
        RETURN true;
    END IF;
    FOR busy IN SELECT DISTINCT member FROM routines.unwatched(entries) LOOP
        EXECUTE format('LOCK ONLY %s IN SHARE ROW EXCLUSIVE MODE NOWAIT', busy);
    END LOOP;
    CALL routines.watch(entries);
    CALL routines.grant_relayer_rights();
    RETURN true;
EXCEPTION WHEN lock_not_available THEN
    RETURN false;
END $$;

-- Why an owner's feed cannot be trusted to hold the relayer's rows. Null if it can, or if the owner
-- has nothing to do with the relayer.
CREATE FUNCTION routines.relayer_obstacle(address text) RETURNS text
LANGUAGE plpgsql STABLE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET lock_timeout = '200ms' SET row_security = off
AS $$
DECLARE
    link memory_api.state := (SELECT state FROM memory_api.state);
    owner bigint := (SELECT id FROM memory_api.owners WHERE owners.address = $1);
    obstacle text := coalesce(
        (SELECT * FROM routines.relayer_faults() LIMIT 1),
        -- An abandoned copy leaves the feeds that it began half filled, too.
        CASE WHEN link.attachment = 'copying' OR owner <@ link.half_filled THEN 'attach_unfinished' END);
    has_agents boolean := routines.has_had_agents(address);
    has_rows boolean;
BEGIN
    -- An owner has an id only once some source has had a row of theirs.
    IF obstacle IS NULL OR (owner IS NOT NULL AND NOT has_agents) OR EXISTS (
        SELECT FROM memory_api.feed WHERE owner_id = owner AND NOT superseded AND blob_id IS NOT NULL
    ) THEN
        RETURN obstacle;
    END IF;
    -- The owner's first row may be one that we have not seen.
    IF to_regclass(routines.relayer_table()) IS NOT NULL THEN
        EXECUTE format('SELECT EXISTS (SELECT FROM %s WHERE owner = $1)', routines.relayer_table())
        INTO has_rows USING address;
    END IF;
    RETURN CASE WHEN has_rows THEN obstacle END;
EXCEPTION WHEN lock_not_available OR syntax_error_or_access_rule_violation THEN
    RETURN CASE WHEN NOT has_agents THEN obstacle END;
END $$;
