PRAGMA application_id = 0x4D454D53;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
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
INSERT INTO "memories" VALUES('abc123','work','blob','2026-01-01T00:00:00Z','2026-01-01T00:00:00.500000Z',2048,NULL,NULL,'active',NULL,'2999-01-01T00:00:00Z',0.5);
CREATE TABLE namespaces (
    id TEXT NOT NULL PRIMARY KEY,
    name TEXT NOT NULL,
    memory_count INTEGER NOT NULL,
    storage_used INTEGER NOT NULL,
    updated_at TEXT NOT NULL
);
INSERT INTO "namespaces" VALUES('work','work',1,2048,'2026-01-01T00:00:00.500000Z');
CREATE TABLE sync_cursors (
    listing TEXT NOT NULL PRIMARY KEY,
    cursor TEXT,
    replacing INTEGER NOT NULL DEFAULT 0
);
INSERT INTO "sync_cursors" VALUES('memories','eyJ1cGRhdGVkX2F0IjogMSwgImRlbGV0ZWRfYXQiOiAwLCAic25hcHNob3RfYXQiOiBudWxsLCAibWludGVkX2F0IjogMX0',0);
INSERT INTO "sync_cursors" VALUES('namespaces',NULL,0);
CREATE TABLE sync_new_memories(
  memory_id TEXT,
  namespace_id TEXT,
  blob_id TEXT,
  created_at TEXT,
  updated_at TEXT,
  size INT,
  agent_id TEXT,
  package_id TEXT,
  status TEXT,
  end_epoch INT,
  expires_at TEXT,
  importance REAL
);
CREATE TABLE sync_new_namespaces(
  id TEXT,
  name TEXT,
  memory_count INT,
  storage_used INT,
  updated_at TEXT
);
CREATE TABLE sync_source (
    owner TEXT NOT NULL,
    namespace TEXT,
    url TEXT NOT NULL,
    caught_up_at TEXT
);
INSERT INTO "sync_source" VALUES('0xabababababababababababababababababababababababababababababababab',NULL,'http://127.0.0.1:8000','2027-01-02T13:56:47Z');
CREATE INDEX sync_expiring ON memories (expires_at)
WHERE status = 'active' AND expires_at IS NOT NULL;
CREATE UNIQUE INDEX sync_new_memories_id ON sync_new_memories (memory_id);
CREATE UNIQUE INDEX sync_new_namespaces_id ON sync_new_namespaces (id);
COMMIT;
