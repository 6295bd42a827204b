-- ANALYZE keeps sample values in pg_statistic, where they would outlive a redaction.
ALTER INDEX memory_api.memories_by_users_key ALTER 1 SET STATISTICS 0;
