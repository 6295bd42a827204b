DROP TABLE memory_api.notes, memory_api.commit_hooks, memory_api.backlog;
DROP FUNCTION IF EXISTS memory_api.publish_notes;
DROP TYPE memory_api.page;

-- An owner's last stamp is that of its newest rollup.
ALTER TABLE memory_api.owners DROP last_stamp;
ALTER TABLE memory_api.namespaces
    DROP CONSTRAINT namespaces_pkey, ADD PRIMARY KEY USING INDEX namespaces_by_name;
