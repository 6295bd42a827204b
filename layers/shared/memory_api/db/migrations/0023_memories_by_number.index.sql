CREATE INDEX CONCURRENTLY IF NOT EXISTS memories_by_number
ON memory_api.memories (corpus, number)
