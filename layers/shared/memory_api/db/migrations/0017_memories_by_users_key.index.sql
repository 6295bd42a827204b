-- All of an app's users may have a memory under the same semantic key.
CREATE INDEX CONCURRENTLY IF NOT EXISTS memories_by_users_key
ON memory_api.memories (hashtextextended(semantic_key, corpus), coalesce(user_id, ''))
WHERE semantic_key IS NOT NULL
