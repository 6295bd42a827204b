CREATE INDEX CONCURRENTLY IF NOT EXISTS uncut_passages
ON memory_api.passages (item) WHERE heading IS NULL
