-- The relayer's two other tables, which only the baseline reads.
CREATE TABLE accounts (
    account_id text PRIMARY KEY,
    owner text NOT NULL UNIQUE
);
CREATE TABLE delegate_key_cache (
    public_key text PRIMARY KEY,
    account_id text NOT NULL,
    owner text NOT NULL,
    expires_at timestamptz NOT NULL DEFAULT now() + interval '24 hours'
);
