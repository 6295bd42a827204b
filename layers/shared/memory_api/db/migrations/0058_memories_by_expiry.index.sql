CREATE INDEX CONCURRENTLY IF NOT EXISTS memories_by_expiry
ON memory_api.memories (corpus, expires_at) WHERE expires_at IS NOT NULL
