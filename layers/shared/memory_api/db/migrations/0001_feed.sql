-- One row. The generation is a time, so that a restored or rebuilt database never reuses one.
CREATE TABLE memory_api.state (
    singleton boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    generation bigint NOT NULL DEFAULT (extract(epoch FROM clock_timestamp()) * 1000)::bigint,
    attachment text NOT NULL DEFAULT 'never'
        CHECK (attachment IN ('never', 'copying', 'attached', 'detached')),
    -- While a copy is unfinished: where it stands, and the first owner who has never been served.
    copy_progress jsonb,
    unserved_from bigint,
    -- The owners whose first copy was cut short by a detach.
    half_filled int8range
);
INSERT INTO memory_api.state DEFAULT VALUES;

-- An owner's clock. Whoever writes the owner's feed holds this row's lock until commit.
CREATE TABLE memory_api.owners (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    address text NOT NULL UNIQUE,
    last_stamp timestamptz NOT NULL DEFAULT 'epoch',
    -- The newest tombstone that retention has purged.
    purged_through timestamptz NOT NULL DEFAULT 'epoch',
    -- Set by publishing, when a memory's expiry should be looked up on chain.
    check_requested_at timestamptz
) WITH (fillfactor = 50);

-- One row for each (owner, namespace, memory), live or tombstone. Of a memory's rows exactly one
-- is not superseded; the others are tombstones in namespaces that it has left.
CREATE TABLE memory_api.feed (
    owner_id bigint NOT NULL,
    -- Hashes keep index entries small whatever the names' lengths. Readers recheck the names.
    namespace_key bigint NOT NULL,
    memory_key bigint NOT NULL,
    stamp timestamptz NOT NULL,
    deleted boolean NOT NULL,
    superseded boolean NOT NULL,
    -- The status when the row was published, so that a lapse is published once.
    expired boolean,
    expires_at timestamptz,
    memory_id text COLLATE "C" NOT NULL,
    -- The JSON that a page shows. A memory's ends with its status.
    rendered text NOT NULL,
    namespace text NOT NULL,
    size bigint,
    version integer,
    -- Null unless the memory is live and stored on Walrus.
    blob_id text,
    PRIMARY KEY (namespace_key, stamp, memory_id)
) WITH (
    -- A page steps over dead index entries, so they must not wait for a share of the table to die.
    autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 5000
);
CREATE INDEX feed_by_owner ON memory_api.feed (owner_id, stamp, memory_id) WHERE NOT superseded;
CREATE INDEX feed_by_memory ON memory_api.feed (memory_key);
CREATE INDEX feed_tombstones ON memory_api.feed (stamp) WHERE deleted;
CREATE INDEX feed_lapsing ON memory_api.feed (expires_at) WHERE NOT expired AND expires_at IS NOT NULL;

-- Rows are never removed: an emptied namespace must reach a client however late it polls.
CREATE TABLE memory_api.namespaces (
    owner_id bigint NOT NULL,
    name text COLLATE "C" NOT NULL,
    stamp timestamptz NOT NULL,
    memory_count bigint NOT NULL,
    storage_used numeric NOT NULL,
    PRIMARY KEY (owner_id, name)
) WITH (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 1000);
CREATE INDEX namespaces_by_stamp ON memory_api.namespaces (owner_id, stamp, name);

-- What the sweep found on chain. While the blob is the same, it overrides the relayer's values.
CREATE TABLE memory_api.leases (
    owner_id bigint NOT NULL,
    memory_id text NOT NULL,
    blob_id text NOT NULL,
    end_epoch integer NOT NULL,
    expires_at timestamptz NOT NULL,
    -- The relayer's own value at that time. A different one later asks for a new look.
    relayer_end_epoch integer,
    PRIMARY KEY (owner_id, memory_id)
);

-- Ids that a running transaction has changed. No row outlives its transaction, so none is logged.
CREATE UNLOGGED TABLE memory_api.notes (
    transaction_id xid8 NOT NULL DEFAULT pg_current_xact_id(),
    owner text NOT NULL,
    memory_id text NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000, vacuum_truncate = false);
CREATE INDEX notes_by_transaction ON memory_api.notes (transaction_id);

-- Inserting here schedules the deferred trigger that publishes a transaction's notes.
CREATE UNLOGGED TABLE memory_api.commit_hooks (
    at_commit boolean NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000, vacuum_truncate = false);

-- Committed changes that their writer could not publish. The next read or sweep does it.
CREATE TABLE memory_api.backlog (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    owner text NOT NULL,
    memory_id text NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000, vacuum_truncate = false);
CREATE INDEX backlog_by_owner ON memory_api.backlog (owner);

-- A memory as any source presents it to the feed.
CREATE TYPE memory_api.source_row AS (
    id text, owner text, namespace text, blob_id text, created_at timestamptz,
    updated_at timestamptz, size bigint, agent_id text, package_id text, end_epoch integer,
    expires_at timestamptz, importance real, version integer
);

-- `attach` points this at the relayer's table. Unlike a view, a function leaves no dependency
-- that could block the relayer's own migrations.
CREATE FUNCTION memory_api.relayer_rows() RETURNS SETOF memory_api.source_row
LANGUAGE sql STABLE AS 'SELECT (NULL::memory_api.source_row).* WHERE false';

CREATE FUNCTION memory_api.relayer_tombstones()
RETURNS TABLE (memory_id text, owner text, namespace text, deleted_at timestamptz)
LANGUAGE sql STABLE AS 'SELECT NULL, NULL, NULL, NULL::timestamptz WHERE false';

-- What a page function returns. `items` and `deleted` are JSON values joined by commas.
CREATE TYPE memory_api.page AS (
    copying boolean, backlogged boolean, generation bigint, read_at timestamptz,
    horizon timestamptz, last_stamp timestamptz, purged_through timestamptz, has_more boolean,
    last_time text, last_name text, items text, deleted text
);
