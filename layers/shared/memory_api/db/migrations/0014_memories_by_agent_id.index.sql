CREATE INDEX CONCURRENTLY IF NOT EXISTS memories_by_agent_id
ON memory_api.memories (corpus, agent_id, created_at, number) WHERE agent_id IS NOT NULL
