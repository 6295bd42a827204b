-- The expiry sweep's queue: one row for each owner who has memories on Walrus.
CREATE TABLE memory_api.expiry_checks (
    owner_id bigint PRIMARY KEY,
    due_at timestamptz NOT NULL,
    -- Lowest first. Negative for an owner with new memories, and the newer the lower.
    rank double precision NOT NULL,
    -- Raised by each claim, so that a run which has lost its turn can write nothing more.
    turn bigint NOT NULL DEFAULT 0,
    -- Failed turns since the last progress, and checks in a row that missed the same blobs.
    failures integer NOT NULL DEFAULT 0,
    misses integer NOT NULL DEFAULT 0,

    -- The oldest request that no finished check has answered, and the newest request.
    requested_at timestamptz,
    last_requested_at timestamptz,

    -- A check in progress lists the owner's blobs, then applies them to the feed rows in order.
    began_at timestamptz,
    chain_cursor text,
    apply_through timestamptz,
    applied_stamp timestamptz,
    applied_id text,

    -- What the last check could not find. A change in it starts the back-off again.
    missing_digest numeric,
    unresolved_since timestamptz
);
CREATE INDEX expiry_checks_by_rank ON memory_api.expiry_checks (rank);

-- The blobs that a check in progress has listed so far, each with its latest certified end.
CREATE TABLE memory_api.listed_blobs (
    owner_id bigint NOT NULL,
    blob_id text NOT NULL,
    end_epoch integer NOT NULL,
    PRIMARY KEY (owner_id, blob_id)
);
