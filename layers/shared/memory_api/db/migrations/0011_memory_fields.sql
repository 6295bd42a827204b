ALTER TABLE memory_api.memories ADD user_id text, ADD session_id text, ADD written_by jsonb;

ALTER TYPE memory_api.memory_filter
    ADD ATTRIBUTE user_id text, ADD ATTRIBUTE session_id text, ADD ATTRIBUTE agent_id text,
    ADD ATTRIBUTE source text, ADD ATTRIBUTE semantic_key text, ADD ATTRIBUTE metadata jsonb;

-- How many of a term's postings one query reads.
ALTER TYPE memory_api.weighed_query ADD ATTRIBUTE most_postings bigint;

-- What counts towards the owner's quota: an estimate of the room that its texts and index take.
ALTER TABLE memory_api.corpora ADD bytes bigint NOT NULL DEFAULT 0;
