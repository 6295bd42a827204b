CREATE INDEX CONCURRENTLY IF NOT EXISTS namespaces_emptied
ON memory_api.namespaces (stamp) WHERE memory_count = 0 AND from_relayer IS NOT TRUE
