-- When it was first spent. A refresh may be repeated for a short while after that.
ALTER TABLE memory_api.oauth_tokens ADD spent_at timestamptz;

ALTER TABLE memory_api.oauth_clients
    -- Whether any person has approved it. Until then, no error is redirected to it.
    ADD approved boolean NOT NULL DEFAULT false,
    -- For a client whose id is the URL of its metadata.
    ADD fetched_at timestamptz;
UPDATE memory_api.oauth_clients SET approved = true WHERE id IN (SELECT client_id FROM memory_api.oauth_grants);

ALTER TABLE memory_api.oauth_grants
    ADD created_at timestamptz,
    ADD last_used_at timestamptz,
    -- Of the form that approved it, so that sending that again makes no second grant.
    ADD form_hash bytea UNIQUE;
CREATE INDEX oauth_grants_by_key ON memory_api.oauth_grants (key_id);

ALTER TABLE memory_api.api_keys ADD last_used_at timestamptz;
CREATE INDEX api_keys_by_parent ON memory_api.api_keys (parent) WHERE parent IS NOT NULL;
