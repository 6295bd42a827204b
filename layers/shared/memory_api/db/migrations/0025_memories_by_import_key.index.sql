CREATE INDEX CONCURRENTLY IF NOT EXISTS memories_by_import_key
ON memory_api.memories (import_key) WHERE import_key IS NOT NULL
