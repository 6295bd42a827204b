-- Changes that are not yet in the feed. Writers only append here, and publishing deletes.
CREATE TABLE memory_api.outbox (
    -- A hash of the owner keeps index entries small. Readers recheck the text.
    owner_key bigint NOT NULL,
    transaction_id bigint NOT NULL,
    written_at timestamptz NOT NULL,
    from_relayer boolean NOT NULL,
    owner text NOT NULL,
    memory_id text NOT NULL
) WITH (
    -- Cutting the file short takes a lock that writers would wait for.
    vacuum_truncate = false, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000
);
CREATE INDEX outbox_by_owner ON memory_api.outbox (owner_key, transaction_id, written_at);
-- Without one, a publication of all tables would forbid deleting from it.
ALTER TABLE memory_api.outbox REPLICA IDENTITY FULL;

-- How far an owner's outbox has been published. While an old snapshot is open, deleted entries stay
-- in the index, and this lets a reader start after them. Losing a row here loses only that saving.
CREATE TABLE memory_api.outbox_marks (
    owner_id bigint NOT NULL,
    -- Raised by each move. As part of the key, it leads to the row without its old versions.
    moves bigint NOT NULL,
    -- A mark counts only until a restart: a restore may bring it to a server with other xids.
    server_started_at timestamptz NOT NULL,
    -- The transactions that may have entries left, and the last entry that was taken.
    unread int8multirange NOT NULL,
    transaction_id bigint NOT NULL,
    written_at timestamptz NOT NULL,
    PRIMARY KEY (owner_id, moves)
) WITH (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 1000);

-- What has happened to a whole source table. It is nearly always empty. A kind is `truncated`, or
-- else a fault in the link to the relayer, which stays until `attach` mends it.
CREATE TABLE memory_api.incidents (
    kind text NOT NULL,
    happened_at timestamptz NOT NULL,
    -- For a truncation: the last feed row that has been put in the outbox because of it.
    owner_id bigint NOT NULL DEFAULT 0,
    stamp timestamptz NOT NULL DEFAULT 'epoch',
    memory_id text COLLATE "C" NOT NULL DEFAULT ''
) WITH (vacuum_truncate = false, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 50);
CREATE INDEX incidents_by_kind ON memory_api.incidents (kind);
ALTER TABLE memory_api.incidents REPLICA IDENTITY FULL;

-- What a page function returns. `items` and `deleted` are JSON values joined by commas. `obstacle`
-- says why there is no page. While that is a backlog, `progress` changes as it is worked off.
CREATE TYPE memory_api.feed_page AS (
    obstacle text, progress bigint, generation bigint, read_at timestamptz,
    horizon timestamptz, last_stamp timestamptz, purged_through timestamptz, has_more boolean,
    last_time text, last_name text, items text, deleted text
);

-- The attached table's name, and the oids that this table and it had when last checked.
ALTER TABLE memory_api.state ADD relayer_table text, ADD table_oids oid[];

-- When a tombstone was published, which may be long after its stamp. Retention counts from here.
ALTER TABLE memory_api.feed ADD published_at timestamptz;

-- The JSON that a page shows.
ALTER TABLE memory_api.namespaces ADD rendered text;
