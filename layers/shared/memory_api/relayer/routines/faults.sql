-- Noticing that the feed no longer follows the relayer's table, and who is refused meanwhile.

-- The faults that have been noticed since the last `attach`.
CREATE FUNCTION routines.relayer_faults() RETURNS SETOF text LANGUAGE sql STABLE AS $$
    SELECT kind FROM memory_api.incidents WHERE kind <> 'truncated'
$$;

-- The table that the feed follows, or should. Null if there is none, or if it is to be ignored.
CREATE FUNCTION routines.relayer_table() RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN attachment <> 'never' THEN relayer_table ELSE (
        SELECT format('%s.%I', relnamespace::regnamespace, relname) FROM pg_class
        WHERE relname = 'vector_entries' AND relkind = 'r' AND relpersistence <> 't' LIMIT 1) END
    FROM memory_api.state
$$;

-- What is wrong with the link right now, or null.
CREATE FUNCTION routines.find_relayer_fault() RETURNS text
LANGUAGE plpgsql SET lock_timeout = '200ms' AS $$
DECLARE
    link memory_api.state := (SELECT state FROM memory_api.state);
    entries oid := to_regclass(routines.relayer_table());
    was oid[] := link.table_oids;
    seen oid[] := routines.table_oids(routines.relayer_table());
    modes "char"[] := ARRAY(
        SELECT tgenabled FROM pg_trigger
        WHERE tgrelid = entries AND tgfoid = 'memory_api.note_changes'::regproc AND tgenabled IN ('A', 'O'));
BEGIN
    IF routines.relayer_table() IS NULL THEN
        RETURN NULL;
    -- Also after the whole database is restored from before `attach`.
    ELSIF link.attachment = 'never' THEN
        RETURN 'relayer_not_attached';
    ELSIF entries IS NULL THEN
        RETURN 'relayer_table_missing';
    ELSIF cardinality(modes) < 4 THEN
        RETURN 'relayer_triggers_missing';
    -- Restoring that table alone brings its triggers back, but its rows are older than our feed.
    ELSIF was[1] = seen[1] AND was[2] <> seen[2] THEN
        RETURN 'relayer_table_replaced';
    -- Logical replication fires no statement triggers.
    ELSIF EXISTS (SELECT FROM pg_subscription_rel WHERE srrelid = entries) THEN
        RETURN 'relayer_table_subscribed';
    END IF;
    BEGIN
        PERFORM FROM memory_api.relayer_rows() LIMIT 0;
    EXCEPTION
        WHEN undefined_column OR invalid_function_definition THEN RETURN 'relayer_column_missing';
        -- The relayer's own migration has the table. The next check will see the result.
        WHEN lock_not_available THEN NULL;
    END;
    -- DDL changes values without a trigger, by replacing a column or by rewriting it.
    IF was[1] = seen[1] AND (was[3] <> seen[3] OR was[4] <> seen[4] AND routines.is_retyped(entries)) THEN
        RETURN 'relayer_column_rewritten';
    END IF;
    -- We enable them ALWAYS, which a DISABLE and an ENABLE do not bring back.
    RETURN CASE WHEN 'O' = ANY (modes) THEN 'relayer_triggers_were_off' END;
END $$;

-- Looks for a fault and records it, since changes may have been missed even if it goes away.
CREATE FUNCTION routines.check_relayer() RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET lock_timeout = '2s' AS $$
DECLARE
    fault text;
    seen oid[];
BEGIN
    -- Waits for an `attach` that is mending the link.
    LOCK memory_api.owners IN ROW SHARE MODE;
    SELECT * INTO fault FROM routines.relayer_faults() LIMIT 1;
    IF FOUND THEN
        RETURN fault;
    END IF;
    -- Read first, so that nothing is recorded as sound that the check did not cover.
    seen := routines.table_oids(routines.relayer_table());
    fault := routines.find_relayer_fault();
    IF fault IS NOT NULL THEN
        INSERT INTO memory_api.incidents (kind, happened_at) VALUES (fault, memory_api.clock());
    ELSE
        -- Restoring the whole database renumbers both tables, and keeps them in step.
        UPDATE memory_api.state SET table_oids = seen
        WHERE attachment = 'attached' AND table_oids IS DISTINCT FROM seen;
    END IF;
    RETURN fault;
END $$;

-- What shows that rows changed behind the triggers: [1] our own table, [2] the relayer's, [3] the
-- numbers of the columns that we read, [4] the table's file.
CREATE FUNCTION routines.table_oids(relayer_table text) RETURNS oid[]
LANGUAGE sql STABLE AS $$
    SELECT ARRAY['memory_api.state'::regclass, to_regclass(relayer_table),
                 hashtext(string_agg(attnum::text, ' ' ORDER BY attname)),
                 (SELECT relfilenode FROM pg_class WHERE oid = to_regclass(relayer_table))]::oid[]
    FROM pg_attribute
    WHERE attrelid = to_regclass(relayer_table) AND attname = ANY (routines.relayer_columns())
$$;

-- Whether the transaction that rebuilt the table and its indexes also redefined a column that we read.
-- VACUUM FULL and TRUNCATE give a new file too. They may touch a column that was added with a default,
-- but only a change of type makes the default itself again. Retyping another column can look the same.
CREATE FUNCTION routines.is_retyped(entries oid) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT EXISTS (
        SELECT FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
        JOIN pg_index ON indrelid = attrelid JOIN pg_class ON pg_class.oid = indexrelid
        WHERE attrelid = entries AND attname = ANY (routines.relayer_columns())
          AND coalesce(pg_attrdef.xmin, pg_attribute.xmin) = pg_class.xmin)
$$;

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
