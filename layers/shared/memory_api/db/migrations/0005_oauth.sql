CREATE TABLE memory_api.oauth_clients (
    id text PRIMARY KEY,
    -- What the client registered, as JSON, without its secret.
    metadata text NOT NULL,
    secret_hash bytea,
    verified boolean NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL DEFAULT now(),
    -- Put off whenever the client gets a token.
    purge_at timestamptz NOT NULL
);
CREATE INDEX oauth_clients_by_purge ON memory_api.oauth_clients (purge_at) WHERE NOT verified;

-- One approval on the consent page. Deleting it ends every token that came of it.
CREATE TABLE memory_api.oauth_grants (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    client_id text NOT NULL REFERENCES memory_api.oauth_clients ON DELETE CASCADE,
    key_id text NOT NULL REFERENCES memory_api.api_keys ON DELETE CASCADE,
    resource text NOT NULL,
    code_challenge text NOT NULL,
    redirect_uri text NOT NULL
);
CREATE INDEX oauth_grants_by_client ON memory_api.oauth_grants (client_id);

CREATE TABLE memory_api.oauth_tokens (
    token_hash bytea PRIMARY KEY,
    grant_id bigint NOT NULL REFERENCES memory_api.oauth_grants ON DELETE CASCADE,
    kind text NOT NULL CHECK (kind IN ('code', 'access', 'refresh')),
    scopes text[] NOT NULL,
    expires_at timestamptz NOT NULL,
    -- A spent code or refresh token is kept, so that its second use can end the grant.
    spent boolean NOT NULL DEFAULT false
);
CREATE INDEX oauth_tokens_by_grant ON memory_api.oauth_tokens (grant_id);
CREATE INDEX oauth_tokens_by_expiry ON memory_api.oauth_tokens (expires_at);
