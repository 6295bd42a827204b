-- One order across several shelves. Only rows that expire from `earliest` to `latest` count.

-- The first rows of some shelves together, in order. A round reads twice the page, in equal shares.
-- A shelf is read again only if its whole share is among the best, so each round has under half as many.
CREATE FUNCTION routines.merge_shelves(
    chosen memory_api.shelves[], ordering text, earliest timestamptz, latest timestamptz,
    after_time timestamptz, after_id text, at_most integer
) RETURNS tid[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    share integer;
    settled tid[];
    best tid[];
    best_shelves bigint[];
    unfinished bigint[];
BEGIN
    chosen := routines.shelves_in_reach(chosen, ordering, earliest, latest, after_time, at_most);
    IF ordering <> 'expiring' AND latest < 'infinity' THEN
        SELECT * INTO chosen, settled FROM routines.take_rare_rows(chosen, earliest, latest, 2 * at_most);
    END IF;
    LOOP
        share := least(at_most, 2 * at_most / greatest(cardinality(chosen), 1) + 1);
        SELECT array_agg(place), array_agg(shelf), array_agg(shelf) FILTER (WHERE number = share AND share < at_most)
        INTO best, best_shelves, unfinished FROM (
            SELECT * FROM (
                SELECT found.* FROM unnest(chosen) whole, LATERAL (
                    SELECT *, row_number() OVER (ROWS UNBOUNDED PRECEDING) AS number
                    FROM routines.shelf_in_order(whole, ordering, earliest, latest, after_time, after_id) LIMIT share
                ) found
                UNION ALL
                SELECT ctid, shelf, CASE ordering WHEN 'expiring' THEN routines.or_never(expires_at) ELSE created_at END,
                       memory_id, 0
                FROM memory_api.feed WHERE ctid = ANY (settled) AND CASE ordering
                    WHEN 'newest' THEN (created_at, memory_id) < (after_time, after_id)
                    WHEN 'oldest' THEN (created_at, memory_id) > (after_time, after_id) ELSE true END
            ) candidate
            ORDER BY CASE ordering WHEN 'newest' THEN at END DESC, at,
                     CASE ordering WHEN 'newest' THEN memory_id END DESC, memory_id
            LIMIT at_most
        ) ranked;
        EXIT WHEN unfinished IS NULL;
        chosen := ARRAY(SELECT whole FROM unnest(chosen) whole WHERE shelf = ANY (unfinished));
        settled := ARRAY(SELECT place FROM unnest(best, best_shelves) AS held (place, shelf) WHERE shelf <> ALL (unfinished));
    END LOOP;
    RETURN best;
END $$;

-- Leaves out the shelves that end before the position, and those that begin after others are sure
-- to have filled the page. Times become numbers that rise in the page's order.
CREATE FUNCTION routines.shelves_in_reach(
    chosen memory_api.shelves[], ordering text, earliest timestamptz, latest timestamptz,
    after_time timestamptz, at_most integer
) RETURNS memory_api.shelves[] LANGUAGE plpgsql STABLE AS $$
DECLARE
    start float8 := date_part('epoch', after_time) * CASE ordering WHEN 'newest' THEN -1 ELSE 1 END;
BEGIN
    RETURN ARRAY(
        WITH spans AS MATERIALIZED (
            SELECT whole, memory_count,
                   CASE ordering WHEN 'newest' THEN -date_part('epoch', last_written)
                                 WHEN 'oldest' THEN date_part('epoch', first_written)
                                 ELSE date_part('epoch', routines.or_never(first_expiry)) END AS begins,
                   CASE ordering WHEN 'newest' THEN -date_part('epoch', first_written)
                                 WHEN 'oldest' THEN date_part('epoch', last_written)
                                 ELSE date_part('epoch', routines.or_never(last_expiry)) END AS ends,
                   routines.or_never(first_expiry) >= earliest AND routines.or_never(last_expiry) <= latest AS all_match
            FROM unnest(chosen) whole
        )
        SELECT whole FROM spans WHERE ends >= start AND begins <= coalesce((
            SELECT ends FROM (
                SELECT ends, sum(memory_count::float8) OVER (ORDER BY ends ROWS UNBOUNDED PRECEDING) AS memories
                FROM spans WHERE all_match AND begins > start
            ) so_far WHERE memories >= at_most LIMIT 1), 'Infinity'));
END $$;

-- If few of a shelf's rows expire by `latest`, they may be far apart by age, but are together by
-- expiry. This gives all such rows, and the shelves that are left to be read by age.
CREATE FUNCTION routines.take_rare_rows(
    chosen memory_api.shelves[], earliest timestamptz, latest timestamptz, few integer,
    OUT others memory_api.shelves[], OUT taken tid[]
) LANGUAGE plpgsql STABLE AS $$
BEGIN
    WITH probed AS MATERIALIZED (
        SELECT whole, CASE WHEN last_expiry > latest THEN ARRAY(
            SELECT ctid FROM memory_api.feed
            WHERE owner_id = whole.owner_id AND shelf = whole.shelf
              AND routines.or_never(expires_at) BETWEEN earliest AND latest
            ORDER BY routines.or_never(expires_at) LIMIT few) END AS places
        FROM unnest(chosen) whole
    )
    SELECT ARRAY(SELECT whole FROM probed WHERE places IS NULL OR cardinality(places) = few),
           ARRAY(SELECT unnest(places) FROM probed WHERE cardinality(places) < few)
    INTO others, taken;
END $$;

-- A shelf's rows after a position, of which only one branch runs. A null id stands after every row
-- with that time. By age, a scan leaves out the rows that are too young to expire by `latest`.
CREATE FUNCTION routines.shelf_in_order(
    whole memory_api.shelves, ordering text, earliest timestamptz, latest timestamptz,
    after_time timestamptz, after_id text
) RETURNS TABLE (place tid, shelf bigint, at timestamptz, memory_id text) LANGUAGE sql STABLE AS $$
    (SELECT ctid, shelf, created_at, memory_id FROM memory_api.feed
     WHERE ordering = 'newest' AND owner_id = whole.owner_id AND shelf = whole.shelf
       AND (created_at, memory_id) < (least(after_time, routines.too_young(whole, latest)), after_id)
       AND routines.or_never(expires_at) BETWEEN earliest AND latest
     ORDER BY created_at DESC, memory_id DESC)
    UNION ALL
    (SELECT ctid, shelf, created_at, memory_id FROM memory_api.feed
     WHERE ordering = 'oldest' AND owner_id = whole.owner_id AND shelf = whole.shelf
       AND (created_at, memory_id) > (after_time, after_id)
       AND created_at < routines.too_young(whole, latest)
       AND routines.or_never(expires_at) BETWEEN earliest AND latest
     ORDER BY created_at, memory_id)
    UNION ALL
    (SELECT ctid, shelf, routines.or_never(expires_at), memory_id FROM memory_api.feed
     WHERE ordering = 'expiring' AND owner_id = whole.owner_id AND shelf = whole.shelf
       AND (routines.or_never(expires_at), memory_id) > (after_time, after_id)
       AND routines.or_never(expires_at) <= latest
     ORDER BY routines.or_never(expires_at), memory_id)
$$;

-- The first `created_at` from which all of a shelf's memories outlive `latest`.
CREATE FUNCTION routines.too_young(whole memory_api.shelves, latest timestamptz)
RETURNS timestamptz LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF routines.or_never(whole.last_expiry) <= latest THEN
        RETURN 'infinity';
    END IF;
    -- In UTC, where every day is as long as the next.
    RETURN (expires_at AT TIME ZONE 'UTC' - whole.shortest_life + '1 microsecond') AT TIME ZONE 'UTC'
    FROM memory_api.feed
    WHERE owner_id = whole.owner_id AND shelf = whole.shelf AND routines.or_never(expires_at) <= latest
    ORDER BY routines.or_never(expires_at) DESC LIMIT 1;
END $$;
