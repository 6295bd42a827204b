-- Notes a change, in the change's own transaction. A request's batches add up to one entry.
CREATE FUNCTION routines.audit(address text, audit_id uuid, who jsonb, what text, changed text[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    most_ids CONSTANT integer := 100;
BEGIN
    INSERT INTO memory_api.audit AS entry
    SELECT memory_api.clock(), audit_id, cardinality(changed), address, what, who, changed[:most_ids]
    WHERE changed <> '{}'
    ON CONFLICT (id, action, owner)
    DO UPDATE SET count = entry.count + excluded.count, ids = (entry.ids || excluded.ids)[:most_ids];
END $$;
