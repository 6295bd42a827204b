-- What verifies a key's user tokens. Only the key's secret can sign one, and that is not stored.
CREATE TABLE memory_api.token_signers (
    public_key bytea PRIMARY KEY,
    key_id text NOT NULL REFERENCES memory_api.api_keys ON DELETE CASCADE,
    -- It counts only while the key has this secret.
    key_hash bytea NOT NULL
);
CREATE INDEX token_signers_by_key ON memory_api.token_signers (key_id);

-- Requests a minute, by policy, where the operator has given this key budgets of its own.
ALTER TABLE memory_api.api_keys ADD budgets jsonb;
