-- A failover or a restore can undo changes that clients hold, and later changes can then pass their
-- cursors. So an owner's feed begins a new era whenever it is written on another server, and records
-- where the last one ended. A cursor from an unknown era, or past its end, has seen what was lost.

-- It differs after a restart, a failover, and any restore of the database or of our tables. It may
-- differ more often than it need, which costs only a row of `past_eras`.
CREATE FUNCTION routines.this_server() RETURNS text LANGUAGE sql STABLE AS $$
    SELECT concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()),
                     'memory_api.namespaces'::regclass::oid, pg_relation_filepath('memory_api.namespaces'))
$$;

-- Random, since a counter would be restored too. It fits a JavaScript number.
CREATE FUNCTION routines.new_era() RETURNS bigint LANGUAGE sql VOLATILE AS $$
    SELECT hashtextextended(gen_random_uuid()::text, 0) & (2 ^ 53 - 1)::bigint
$$;

-- Called before an owner's last stamp moves, and no sooner, so that a cursor never names an era
-- in which nothing happened. The caller holds the owner's lock.
CREATE FUNCTION routines.keep_era(owner bigint) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    ended bigint;
BEGIN
    SELECT coalesce(era, first_era) INTO ended FROM memory_api.owners, memory_api.state
    WHERE id = owner AND singleton AND coalesce(era_server, first_server) <> routines.this_server();
    IF FOUND THEN
        INSERT INTO memory_api.past_eras SELECT owner, ended, * FROM routines.last_stamp(owner);
        UPDATE memory_api.owners SET era = routines.new_era(), era_server = routines.this_server() WHERE id = owner;
    END IF;
END $$;

-- The last stamp of a cursor's era, or null if this database's history has no such era.
CREATE FUNCTION routines.end_of_era(owner bigint, cursor_era bigint, era bigint, last_stamp timestamptz)
RETURNS timestamptz LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF cursor_era = era THEN
        RETURN last_stamp;
    END IF;
    RETURN past.last_stamp FROM memory_api.past_eras past WHERE owner_id = owner AND past.era = cursor_era;
END $$;

-- For a cursor that names no era, as those of 0.2.0 and before. That release also serves during the upgrade.
CREATE FUNCTION routines.era_at(walk_began_at timestamptz) RETURNS bigint LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN walk_began_at < first_era_began_at THEN 0 ELSE first_era END FROM memory_api.state
$$;

-- Makes all of an owner's cursors out of date, and says whether the owner has a feed.
CREATE FUNCTION routines.forget_eras(owner_address text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    owner bigint;
BEGIN
    IF NOT EXISTS (SELECT FROM memory_api.owners WHERE address = owner_address) THEN
        RETURN false;
    END IF;
    owner := routines.lock_owner(owner_address);
    DELETE FROM memory_api.past_eras WHERE owner_id = owner;
    UPDATE memory_api.owners SET era = routines.new_era(), era_server = routines.this_server() WHERE id = owner;
    PERFORM routines.stir(owner);
    RETURN true;
END $$;
