DROP INDEX memory_api.memories_by_semantic_key;
