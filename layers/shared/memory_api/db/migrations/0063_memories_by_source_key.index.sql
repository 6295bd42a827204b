CREATE INDEX CONCURRENTLY IF NOT EXISTS memories_by_source_key
ON memory_api.memories (source_key) WHERE source_key IS NOT NULL
