-- With the stamp in its key, a rollup is found without stepping over its old versions. The owner's
-- lock keeps it to one row for each name.
CREATE UNIQUE INDEX CONCURRENTLY IF NOT EXISTS namespaces_by_name
ON memory_api.namespaces (owner_id, name, stamp)
