-- A superseded memory also has `deleted_at`, which takes it out of recall and the feed.
-- `import_key` is a hash of the file's row that it came from, so that a second import skips it.
-- `later_import_keys` are those of the rows that have since had its semantic key, oldest first.
ALTER TABLE memory_api.memories ADD superseded_by text, ADD import_key uuid, ADD later_import_keys uuid[];

-- True for a memory that is live or superseded, and false for one that is soft-deleted.
ALTER TYPE memory_api.memory_filter ADD ATTRIBUTE readable boolean;

-- What a memory held before each edit.
CREATE TABLE memory_api.memory_versions (
    -- All that an export holds is numbered from one sequence, so each thing follows its parent.
    number bigint NOT NULL DEFAULT nextval('memory_api.memories_number_seq'),
    corpus integer NOT NULL,
    version integer NOT NULL,
    memory_id text NOT NULL REFERENCES memory_api.memories ON DELETE CASCADE,
    fields jsonb NOT NULL,
    PRIMARY KEY (memory_id, version)
);
CREATE INDEX memory_versions_by_number ON memory_api.memory_versions (corpus, number);

-- ANALYZE keeps sample values in pg_statistic, where they would outlive an erasure.
ALTER TABLE memory_api.memories ALTER import_key SET STATISTICS 0, ALTER later_import_keys SET STATISTICS 0;
ALTER TABLE memory_api.memory_versions ALTER fields SET STATISTICS 0;
-- Giving a column its own type again drops the samples that are there.
ALTER TABLE memory_api.idempotency_keys ALTER request_hash TYPE bytea, ALTER request_hash SET STATISTICS 0;
