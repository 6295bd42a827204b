-- Tables shaped like a Walrus Memory relayer's, for the local stack and tests. The relayer's
-- `embedding` is a required pgvector column; this API never reads it, so here it is optional text.
CREATE TABLE vector_entries (
    id text PRIMARY KEY,
    owner text NOT NULL,
    blob_id text NOT NULL,
    embedding text,
    created_at timestamptz NOT NULL DEFAULT now(),
    namespace text NOT NULL DEFAULT 'default',
    blob_size_bytes bigint NOT NULL DEFAULT 0,
    plaintext text,
    importance real NOT NULL DEFAULT 0.5,
    updated_at timestamptz NOT NULL DEFAULT now(),
    agent_id text,
    package_id text,
    end_epoch integer,
    expires_at timestamptz,
    expiry_synced_at timestamptz,
    metadata_synced_at timestamptz
);
CREATE INDEX idx_vector_entries_owner ON vector_entries (owner);
CREATE INDEX idx_vector_entries_blob_id ON vector_entries (blob_id);
CREATE INDEX idx_vector_entries_owner_ns ON vector_entries (owner, namespace);
CREATE INDEX idx_vector_entries_owner_updated_id ON vector_entries (owner, updated_at, id);
CREATE INDEX idx_vector_entries_expiry_synced_at ON vector_entries (expiry_synced_at NULLS FIRST);

CREATE TABLE memory_tombstones (
    memory_id text PRIMARY KEY,
    owner text NOT NULL,
    namespace text NOT NULL,
    blob_id text NOT NULL,
    deleted_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX idx_memory_tombstones_owner_deleted ON memory_tombstones (owner, deleted_at, memory_id);
CREATE INDEX idx_memory_tombstones_deleted_at ON memory_tombstones (deleted_at);
