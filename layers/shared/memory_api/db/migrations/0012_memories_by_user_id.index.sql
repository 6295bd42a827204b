CREATE INDEX CONCURRENTLY IF NOT EXISTS memories_by_user_id
ON memory_api.memories (corpus, user_id, created_at, number) WHERE user_id IS NOT NULL
