-- Version 1 of the sync file. Every later release must open it: see docs/client.md.
BEGIN;
PRAGMA application_id = 0x4D454D53; -- "MEMS"
PRAGMA user_version = 1;

CREATE TABLE memories (
    memory_id TEXT NOT NULL PRIMARY KEY,
    namespace_id TEXT NOT NULL,
    blob_id TEXT NOT NULL,
    created_at TEXT NOT NULL,
    updated_at TEXT NOT NULL,
    size INTEGER NOT NULL,
    agent_id TEXT,
    package_id TEXT,
    status TEXT NOT NULL,
    end_epoch INTEGER,
    expires_at TEXT,
    importance REAL
);
CREATE INDEX sync_expiring ON memories (expires_at)
WHERE status = 'active' AND expires_at IS NOT NULL;

CREATE TABLE namespaces (
    id TEXT NOT NULL PRIMARY KEY,
    name TEXT NOT NULL,
    memory_count INTEGER NOT NULL,
    storage_used INTEGER NOT NULL,
    updated_at TEXT NOT NULL
);

-- What this is a copy of. Its one row is written with the first page.
CREATE TABLE sync_source (
    owner TEXT NOT NULL,
    namespace TEXT,
    url TEXT NOT NULL,
    caught_up_at TEXT
);

-- While `replacing`, pages go to the table sync_new_<listing>, and the old copy stays as it is.
CREATE TABLE sync_cursors (
    listing TEXT NOT NULL PRIMARY KEY,
    cursor TEXT,
    replacing INTEGER NOT NULL DEFAULT 0
);
INSERT INTO sync_cursors (listing) VALUES ('memories'), ('namespaces');

CREATE TABLE sync_new_memories AS SELECT * FROM memories;
CREATE UNIQUE INDEX sync_new_memories_id ON sync_new_memories (memory_id);
CREATE TABLE sync_new_namespaces AS SELECT * FROM namespaces;
CREATE UNIQUE INDEX sync_new_namespaces_id ON sync_new_namespaces (id);
COMMIT;
