-- The jobs here each do one batch, and return how many rows they dealt with.

-- Oldest first, so that a memory's superseded rows never outlive its last one. A client may have
-- ended a walk between a deletion's stamp and its publishing, and is owed 30 days from then.
CREATE FUNCTION routines.oldest_tombstones(horizon timestamptz)
RETURNS TABLE (place tid, owner_id bigint) LANGUAGE sql STABLE AS $$
    SELECT ctid, owner_id FROM memory_api.feed
    WHERE deleted AND stamp < horizon AND coalesce(published_at, stamp) < horizon ORDER BY stamp LIMIT 2000
$$;

CREATE FUNCTION routines.purge_tombstones() RETURNS bigint LANGUAGE plpgsql
SET lock_timeout = '2s' SET jit = off SET enable_seqscan = off SET enable_bitmapscan = off
AS $$
DECLARE
    horizon timestamptz := memory_api.clock() - routines.retention();
    owner_ids bigint[] := ARRAY(SELECT DISTINCT owner_id FROM routines.oldest_tombstones(horizon));
    purged bigint;
BEGIN
    PERFORM routines.lock_owner(address) FROM memory_api.owners WHERE id = ANY (owner_ids)
    ORDER BY address COLLATE "C";

    -- Found again under the locks: a row may have been revived or superseded meanwhile.
    WITH gone AS (
        DELETE FROM memory_api.feed WHERE ctid = ANY (ARRAY(
            SELECT place FROM routines.oldest_tombstones(horizon) WHERE owner_id = ANY (owner_ids)))
        RETURNING owner_id, stamp
    ), marked AS (
        INSERT INTO memory_api.owners AS owner (address, purged_through)
        SELECT (SELECT address FROM memory_api.owners WHERE id = owner_id), max(stamp)
        FROM gone GROUP BY owner_id
        ON CONFLICT (address)
        DO UPDATE SET purged_through = greatest(owner.purged_through, excluded.purged_through)
    )
    SELECT count(*) INTO purged FROM gone;
    RETURN purged;
END $$;

-- An agent's bucket can be named after a person, so its name goes with its last tombstone. A relayer's
-- namespaces stay, to reach a client however late it polls.
CREATE FUNCTION routines.purgeable_namespaces(horizon timestamptz)
RETURNS TABLE (place tid, owner_id bigint) LANGUAGE sql STABLE AS $$
    SELECT ctid, owner_id FROM memory_api.namespaces
    WHERE memory_count = 0 AND from_relayer IS NOT TRUE AND stamp < horizon AND NOT EXISTS (
        SELECT FROM memory_api.feed WHERE namespace_key = routines.name_key(namespaces.owner_id, name) OFFSET 0)
    ORDER BY stamp LIMIT 2000
$$;

CREATE FUNCTION routines.purge_namespaces() RETURNS bigint LANGUAGE plpgsql
SET lock_timeout = '2s' SET jit = off SET enable_seqscan = off SET enable_bitmapscan = off
AS $$
DECLARE
    horizon timestamptz := memory_api.clock() - routines.retention();
    owner_ids bigint[] := ARRAY(SELECT DISTINCT owner_id FROM routines.purgeable_namespaces(horizon));
    places tid[];
BEGIN
    PERFORM routines.lock_owner(address) FROM memory_api.owners WHERE id = ANY (owner_ids)
    ORDER BY address COLLATE "C";
    places := ARRAY(SELECT place FROM routines.purgeable_namespaces(horizon) WHERE owner_id = ANY (owner_ids));

    -- Early releases did not record a namespace's source. It is the relayer's if no agent can have used it.
    UPDATE memory_api.namespaces SET from_relayer = true
    WHERE ctid = ANY (places) AND from_relayer IS NULL AND (SELECT attachment <> 'never' FROM memory_api.state)
      AND NOT routines.has_had_agents((SELECT address FROM memory_api.owners WHERE id = owner_id));

    WITH gone AS (DELETE FROM memory_api.namespaces WHERE ctid = ANY (places) RETURNING owner_id, stamp)
    UPDATE memory_api.owners SET namespaces_purged_through = greatest(namespaces_purged_through, newest)
    FROM (SELECT owner_id, max(stamp) AS newest FROM gone GROUP BY owner_id) purged WHERE id = owner_id;
    RETURN cardinality(places);
END $$;
