-- From a write on a source table to `publish`. These run with our rights, not the writer's.

-- A statement trigger, for any table with `id` and `owner` columns. It only notes what was touched.
CREATE OR REPLACE FUNCTION memory_api.note_changes() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    IF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
        -- Such a writer cannot see the current feed, and reading it could fail the transaction.
        IF TG_OP IN ('INSERT', 'UPDATE') THEN
            INSERT INTO memory_api.backlog (owner, memory_id) SELECT owner, id FROM new_rows;
        END IF;
        IF TG_OP IN ('UPDATE', 'DELETE') THEN
            INSERT INTO memory_api.backlog (owner, memory_id) SELECT owner, id FROM old_rows;
        ELSIF TG_OP = 'TRUNCATE' THEN
            -- It also removes rows that its snapshot cannot see, so they are listed later.
            INSERT INTO memory_api.backlog (owner, memory_id) VALUES ('*', '');
        END IF;
        RETURN NULL;
    END IF;

    CASE TG_OP
    WHEN 'INSERT' THEN
        INSERT INTO memory_api.notes (owner, memory_id) SELECT owner, id FROM new_rows;
    WHEN 'UPDATE' THEN
        INSERT INTO memory_api.notes (owner, memory_id)
        SELECT owner, id FROM new_rows UNION SELECT owner, id FROM old_rows;
    WHEN 'DELETE' THEN
        INSERT INTO memory_api.notes (owner, memory_id) SELECT owner, id FROM old_rows;
    ELSE
        INSERT INTO memory_api.notes (owner, memory_id) SELECT * FROM memory_api.live_ids();
    END CASE;

    -- One hook serves the whole transaction. The flag rolls back with a savepoint, as the hook does.
    IF FOUND AND current_setting('memory_api.hooked', true) IS DISTINCT FROM 'yes' THEN
        PERFORM set_config('memory_api.hooked', 'yes', true);
        INSERT INTO memory_api.commit_hooks VALUES (false);
    END IF;
    RETURN NULL;
END $$;

-- TRUNCATE names no rows, so every live one is compared with its source again.
CREATE OR REPLACE FUNCTION memory_api.live_ids() RETURNS TABLE (owner text, memory_id text)
LANGUAGE sql STABLE AS $$
    SELECT owners.address, feed.memory_id
    FROM memory_api.feed JOIN memory_api.owners ON owners.id = feed.owner_id WHERE NOT feed.deleted
$$;

-- The lock timeout is below PostgreSQL's default deadlock_timeout, so in any cycle we give way first.
CREATE OR REPLACE FUNCTION memory_api.publish_notes() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET lock_timeout = '500ms' SET enable_seqscan = off
SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan SET jit = off
SET work_mem = '16MB'
AS $$
DECLARE
    batch_size CONSTANT integer := 5000;
    addresses text[] := '{}';
    ids text[] := '{}';
    address text;
    id text;
BEGIN
    IF NOT NEW.at_commit THEN
        -- The writer's SET CONSTRAINTS ALL IMMEDIATE can fire a hook early, and an owner's lock
        -- taken early could deadlock. A second hook, deferred by name, fires only at commit.
        SET CONSTRAINTS memory_api.publish_notes DEFERRED;
        UPDATE memory_api.commit_hooks SET at_commit = true WHERE ctid = NEW.ctid;
        RETURN NULL;
    END IF;
    DELETE FROM memory_api.commit_hooks WHERE ctid = NEW.ctid;
    PERFORM set_config('memory_api.hooked', '', true);

    BEGIN
        IF current_query() ~* '^\s*SET\s+CONSTRAINTS' THEN
            RAISE 'a second SET CONSTRAINTS has fired this hook early too';
        END IF;
        -- Sorted, so that the batches together still lock owners in order.
        FOR address, id IN
            WITH taken AS (
                DELETE FROM memory_api.notes WHERE transaction_id = pg_current_xact_id()
                RETURNING owner, memory_id
            )
            SELECT DISTINCT owner COLLATE "C", memory_id COLLATE "C" FROM taken ORDER BY 1, 2
        LOOP
            addresses := array_append(addresses, address);
            ids := array_append(ids, id);
            IF cardinality(ids) = batch_size THEN
                PERFORM memory_api.publish(addresses, ids);
                addresses := '{}';
                ids := '{}';
            END IF;
        END LOOP;
        PERFORM memory_api.publish(addresses, ids);
    EXCEPTION WHEN OTHERS THEN
        -- The writer's commit must not fail for our sake, and its change must not be lost.
        RAISE LOG 'memory_api: publishing put off to the backlog (SQLSTATE %)', SQLSTATE;
        WITH taken AS (
            DELETE FROM memory_api.notes WHERE transaction_id = pg_current_xact_id()
            RETURNING owner, memory_id
        )
        INSERT INTO memory_api.backlog (owner, memory_id) SELECT * FROM taken;
    END;
    RETURN NULL;
END $$;

DO $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = 'memory_api.commit_hooks'::regclass) THEN
        CREATE CONSTRAINT TRIGGER publish_notes AFTER INSERT OR UPDATE ON memory_api.commit_hooks
        DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION memory_api.publish_notes();
        ALTER TABLE memory_api.commit_hooks ENABLE ALWAYS TRIGGER publish_notes;
    END IF;
END $$;

-- Makes a table a source of the feed. ALWAYS covers writers that set session_replication_role.
CREATE OR REPLACE PROCEDURE memory_api.watch(source regclass) LANGUAGE plpgsql AS $$
DECLARE
    event text;
    transitions text;
BEGIN
    FOR event, transitions IN VALUES
        ('insert', 'REFERENCING NEW TABLE AS new_rows'),
        ('update', 'REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows'),
        ('delete', 'REFERENCING OLD TABLE AS old_rows'),
        ('truncate', '')
    LOOP
        EXECUTE format(
            'CREATE OR REPLACE TRIGGER memory_api_%1$s AFTER %1$s ON %2$s %3$s '
            'FOR EACH STATEMENT EXECUTE FUNCTION memory_api.note_changes()',
            event, source, transitions);
        EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER memory_api_%s', source, event);
    END LOOP;
END $$;
