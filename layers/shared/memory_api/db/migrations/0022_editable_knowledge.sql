ALTER TABLE memory_api.knowledge_bases
    ADD number bigint NOT NULL DEFAULT nextval('memory_api.memories_number_seq');
ALTER TABLE memory_api.knowledge_items
    ADD number bigint NOT NULL DEFAULT nextval('memory_api.memories_number_seq'),
    ADD version integer NOT NULL DEFAULT 1,
    -- Null until its first edit.
    ADD updated_at timestamptz,
    ADD user_id text;
-- What the index holds for the passage, so that it can be taken out whatever made it.
ALTER TABLE memory_api.passages
    ADD length integer NOT NULL DEFAULT 0, ADD terms text NOT NULL DEFAULT '';

DROP INDEX memory_api.knowledge_bases_by_owner, memory_api.knowledge_items_by_base;
CREATE INDEX knowledge_bases_by_owner ON memory_api.knowledge_bases (owner, number);
CREATE INDEX knowledge_items_by_base ON memory_api.knowledge_items (base, number);
CREATE INDEX knowledge_items_by_user_id ON memory_api.knowledge_items (user_id) WHERE user_id IS NOT NULL;

-- ANALYZE keeps sample values in pg_statistic, where they would outlive an erasure. Giving a column
-- its own type again drops those that are there.
ALTER TABLE memory_api.knowledge_bases
    ALTER name TYPE text, ALTER name SET STATISTICS 0,
    ALTER description TYPE text, ALTER description SET STATISTICS 0;
ALTER TABLE memory_api.knowledge_items
    ALTER title TYPE text, ALTER title SET STATISTICS 0,
    ALTER content TYPE text, ALTER content SET STATISTICS 0;
ALTER TABLE memory_api.passages
    ALTER content TYPE text, ALTER content SET STATISTICS 0, ALTER terms SET STATISTICS 0;
