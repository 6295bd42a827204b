-- A superseded memory has `deleted_at` too, so this also says whether such a one was deleted.
ALTER TABLE memory_api.memories ADD deleted_by jsonb;

-- The room that an owner's tombstones take in the feed, by the day on which they are purged.
CREATE TABLE memory_api.leftovers (
    owner text NOT NULL,
    gone_on date NOT NULL,
    bytes bigint NOT NULL,
    PRIMARY KEY (owner, gone_on)
);
