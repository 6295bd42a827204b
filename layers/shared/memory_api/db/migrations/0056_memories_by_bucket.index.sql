CREATE INDEX CONCURRENTLY IF NOT EXISTS memories_by_bucket
ON memory_api.memories (corpus, bucket, created_at, number)
