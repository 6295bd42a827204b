-- What is ranked together: one owner's memories, or one owner's knowledge.
CREATE TABLE memory_api.corpora (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    owner text NOT NULL,
    kind text NOT NULL CHECK (kind IN ('memories', 'knowledge')),
    documents bigint NOT NULL DEFAULT 0,
    total_length bigint NOT NULL DEFAULT 0,
    UNIQUE (owner, kind)
) WITH (fillfactor = 50);

-- The inverted index. `document` is the number of a memory or of a passage.
CREATE TABLE memory_api.postings (
    document bigint NOT NULL,
    corpus integer NOT NULL,
    frequency smallint NOT NULL,
    length smallint NOT NULL,
    term text COLLATE "C" NOT NULL
) WITH (
    -- Ranking reads the index alone, which is quick only for pages that a vacuum has visited.
    autovacuum_vacuum_insert_scale_factor = 0.01, autovacuum_vacuum_insert_threshold = 20000,
    autovacuum_vacuum_scale_factor = 0.02
);
CREATE UNIQUE INDEX postings_by_term ON memory_api.postings (corpus, term, document)
    INCLUDE (frequency, length);
-- Without one, a publication of all tables would forbid deleting from it.
ALTER TABLE memory_api.postings REPLICA IDENTITY USING INDEX postings_by_term;

CREATE TABLE memory_api.memories (
    number bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    created_at timestamptz NOT NULL,
    updated_at timestamptz NOT NULL,
    expires_at timestamptz,
    deleted_at timestamptz,
    redacted_at timestamptz,
    importance double precision,
    confidence double precision,
    corpus integer NOT NULL,
    version integer NOT NULL,
    id text PRIMARY KEY,
    owner text NOT NULL,
    path text COLLATE "C" NOT NULL,
    bucket text NOT NULL,
    scope text COLLATE "C",
    memory_type text NOT NULL,
    semantic_key text,
    agent_id text,
    agent_instance_id text,
    source text,
    -- Why it was last deleted or restored.
    status_reason text,
    metadata jsonb NOT NULL,
    provenance jsonb,
    content text NOT NULL,
    -- What the index holds for this memory, so that it can be taken out whatever made it.
    length integer NOT NULL,
    terms text NOT NULL
);
CREATE INDEX memories_by_creation ON memory_api.memories (corpus, created_at, number);
CREATE INDEX memories_by_update ON memory_api.memories (corpus, updated_at, number);
CREATE INDEX memories_by_path ON memory_api.memories (corpus, path);
CREATE INDEX memories_by_scope ON memory_api.memories (corpus, scope, updated_at)
    WHERE scope IS NOT NULL;
CREATE INDEX working_memories ON memory_api.memories (corpus) INCLUDE (number)
    WHERE memory_type = 'working';
-- Hashes keep the entries small. Readers recheck the text.
CREATE INDEX memories_by_content ON memory_api.memories (hashtextextended(content, corpus));
CREATE INDEX memories_by_semantic_key ON memory_api.memories (hashtextextended(semantic_key, corpus))
    WHERE semantic_key IS NOT NULL;

-- ANALYZE keeps sample values in pg_statistic, where they would outlive a redaction.
ALTER TABLE memory_api.memories
    ALTER content SET STATISTICS 0, ALTER terms SET STATISTICS 0, ALTER metadata SET STATISTICS 0,
    ALTER provenance SET STATISTICS 0, ALTER semantic_key SET STATISTICS 0,
    ALTER status_reason SET STATISTICS 0;
ALTER INDEX memory_api.memories_by_content ALTER 1 SET STATISTICS 0;
ALTER INDEX memory_api.memories_by_semantic_key ALTER 1 SET STATISTICS 0;
ALTER TABLE memory_api.postings ALTER term SET STATISTICS 0;

-- A row outlives its memory, so that a late retry cannot bring back what was erased.
CREATE TABLE memory_api.idempotency_keys (
    owner text NOT NULL,
    key_hash bytea NOT NULL,
    -- Null once the memory is redacted or erased: a hash would confirm a guess at the text.
    request_hash bytea,
    memory_id text NOT NULL,
    created_at timestamptz NOT NULL,
    PRIMARY KEY (owner, key_hash)
);
CREATE INDEX idempotency_keys_by_memory ON memory_api.idempotency_keys (memory_id);
CREATE INDEX idempotency_keys_by_age ON memory_api.idempotency_keys (created_at);

CREATE TABLE memory_api.knowledge_bases (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    owner text NOT NULL,
    name text NOT NULL,
    description text,
    created_at timestamptz NOT NULL
);
CREATE INDEX knowledge_bases_by_owner ON memory_api.knowledge_bases (owner, created_at, id);

CREATE TABLE memory_api.knowledge_items (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    revision_id uuid NOT NULL DEFAULT gen_random_uuid(),
    base uuid NOT NULL REFERENCES memory_api.knowledge_bases ON DELETE CASCADE,
    title text NOT NULL,
    status text NOT NULL CHECK (status IN ('draft', 'published')),
    agent_id text,
    agent_instance_id text,
    source text,
    created_at timestamptz NOT NULL,
    content text NOT NULL
);
CREATE INDEX knowledge_items_by_base ON memory_api.knowledge_items (base);

-- A published item is ranked in pieces, so that a hit can cite the place.
CREATE TABLE memory_api.passages (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    item uuid NOT NULL REFERENCES memory_api.knowledge_items ON DELETE CASCADE,
    start integer NOT NULL,
    content text NOT NULL
);
CREATE INDEX passages_by_item ON memory_api.passages (item);

-- Which memories a request is about. Null admits any.
CREATE TYPE memory_api.memory_filter AS (
    path text, path_prefix text, bucket text, scope text, memory_type text, deleted boolean,
    created_since timestamptz, created_until timestamptz,
    updated_since timestamptz, updated_until timestamptz
);

-- A query's terms, rarest first. `flat` and `slope` give BM25's allowance for a text's length.
CREATE TYPE memory_api.weighed_query AS (
    corpus integer, terms text[], weights double precision[], postings bigint[],
    flat double precision, slope double precision
);
