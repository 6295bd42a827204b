ALTER TABLE memory_api.state
    -- What the catalog last said of the tables that the feed follows.
    ADD fingerprint jsonb,
    -- While owners' feeds are being compared with their sources: since when, and how far maintenance has got.
    ADD recheck_began_at timestamptz,
    ADD recheck_progress jsonb;

-- How far each owner's latest recheck has got.
CREATE TABLE memory_api.rechecks (
    owner_id bigint PRIMARY KEY,
    began_at timestamptz NOT NULL,
    batches bigint NOT NULL,
    -- Null once the owner is done.
    pass integer,
    from_time timestamptz NOT NULL,
    from_id text NOT NULL
) WITH (fillfactor = 50);
