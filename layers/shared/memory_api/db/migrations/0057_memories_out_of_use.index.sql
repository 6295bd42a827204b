CREATE INDEX CONCURRENTLY IF NOT EXISTS memories_out_of_use
ON memory_api.memories (corpus, created_at, number) WHERE deleted_at IS NOT NULL
