CREATE INDEX CONCURRENTLY IF NOT EXISTS memories_of_user
ON memory_api.memories (corpus, user_id, number) INCLUDE (length)
