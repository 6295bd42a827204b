CREATE INDEX CONCURRENTLY IF NOT EXISTS memories_by_metadata
ON memory_api.memories USING gin (metadata jsonb_path_ops) WITH (gin_pending_list_limit = 256)
WHERE metadata <> '{}'
