-- What a text means, a row for each of its pieces. `document` is as in `postings`.
CREATE TABLE memory_api.vectors (
    document bigint NOT NULL,
    corpus integer NOT NULL,
    -- Where the piece starts in the text, in characters.
    start integer NOT NULL,
    -- From a hash of the model, so that two models' vectors are never compared.
    model integer NOT NULL,
    -- Each dimension's sign, which a search scans, and then its value in one byte.
    signs varbit NOT NULL,
    vector bytea NOT NULL,
    PRIMARY KEY (corpus, document, start) INCLUDE (model, signs)
) WITH (
    -- A search reads the index alone, which is quick only for pages that a vacuum has visited.
    autovacuum_vacuum_insert_scale_factor = 0.01, autovacuum_vacuum_insert_threshold = 2000,
    autovacuum_vacuum_scale_factor = 0.02
);
-- ANALYZE keeps sample values in pg_statistic, where they would outlive an erasure.
ALTER TABLE memory_api.vectors ALTER signs SET STATISTICS 0, ALTER vector SET STATISTICS 0;

-- The texts that wait for the background indexer. One may be here twice, so no insert has to wait.
CREATE TABLE memory_api.unindexed (
    document bigint NOT NULL,
    ticket bigint GENERATED ALWAYS AS IDENTITY,
    queued_at timestamptz NOT NULL DEFAULT now(),
    corpus integer NOT NULL,
    -- A long text takes several turns. This is where its next piece starts.
    start integer NOT NULL DEFAULT 0,
    PRIMARY KEY (corpus, document, ticket)
);

-- The version of the terms and the model by which all of its texts are indexed, or are waiting to
-- be. Null means that they have yet to be queued.
ALTER TABLE memory_api.corpora ADD recipe text;
