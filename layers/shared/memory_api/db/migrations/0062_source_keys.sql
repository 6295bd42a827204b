-- A hash of a file's row as it was written. `import_key` is of the row as it was read, which
-- depends on options such as the time zone.
ALTER TABLE memory_api.memories ADD source_key uuid;
ALTER TABLE memory_api.memories ALTER source_key SET STATISTICS 0;
