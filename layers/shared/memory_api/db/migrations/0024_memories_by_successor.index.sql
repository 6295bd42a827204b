CREATE INDEX CONCURRENTLY IF NOT EXISTS memories_by_successor
ON memory_api.memories (superseded_by) WHERE superseded_by IS NOT NULL
