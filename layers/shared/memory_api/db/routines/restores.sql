-- pg_restore loads the tables' rows first. Then it makes their indexes, triggers and foreign keys, and
-- last their policies. Until then a read may lack rows, and a write may make the restore fail.
CREATE FUNCTION routines.is_half_restored() RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT NOT EXISTS (SELECT FROM pg_policy WHERE polrelid = 'memory_api.state'::regclass)
    -- With several jobs it keeps to no order. The link's check records tables that it has found whole.
    OR NOT EXISTS (SELECT FROM memory_api.state WHERE fingerprint ? 'memory_api.memories'::regclass::oid::text) AND (
        (SELECT count(*) < 4 FROM pg_trigger WHERE tgrelid = 'memory_api.memories'::regclass AND NOT tgisinternal) OR EXISTS (
            SELECT FROM pg_class WHERE relnamespace = 'memory_api'::regnamespace AND relkind = 'r' AND NOT relhasindex))
$$;

-- Fails as a server that is starting up does. Otherwise it returns the owner, so that it can wrap
-- an argument. A connection checks once, and again when a restore has replaced the tables.
CREATE FUNCTION routines.unless_restoring(address text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    tables text := 'memory_api.memories'::regclass::oid;
BEGIN
    IF current_setting('memory_api.whole', true) IS DISTINCT FROM tables THEN
        IF routines.is_half_restored() THEN
            RAISE cannot_connect_now USING MESSAGE = 'a restore is unfinished';
        END IF;
        PERFORM set_config('memory_api.whole', tables, false);
    END IF;
    RETURN address;
END $$;
