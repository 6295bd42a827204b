CREATE INDEX CONCURRENTLY IF NOT EXISTS memories_by_session_id
ON memory_api.memories (corpus, session_id, created_at, number) WHERE session_id IS NOT NULL
