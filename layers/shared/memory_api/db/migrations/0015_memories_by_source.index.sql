CREATE INDEX CONCURRENTLY IF NOT EXISTS memories_by_source
ON memory_api.memories (corpus, source, created_at, number) WHERE source IS NOT NULL
