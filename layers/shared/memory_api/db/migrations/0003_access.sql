-- A team is an owner in its own right: its address names its memories and its feed.
CREATE TABLE memory_api.teams (
    address text PRIMARY KEY,
    name text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX teams_by_name ON memory_api.teams (lower(name));

CREATE TABLE memory_api.team_members (
    team text NOT NULL REFERENCES memory_api.teams,
    member text NOT NULL,
    role text NOT NULL CHECK (role IN ('viewer', 'editor', 'admin')),
    active boolean NOT NULL DEFAULT true,
    PRIMARY KEY (team, member)
);

-- Keys are 256 random bits, so a fast hash is enough to store them by.
CREATE TABLE memory_api.api_keys (
    id text PRIMARY KEY,
    key_hash bytea NOT NULL UNIQUE,
    owner text NOT NULL,
    scopes text[] NOT NULL,
    team text REFERENCES memory_api.teams,
    label text NOT NULL,
    -- The key that someone signed in with to issue this one. It is revoked along with that key.
    parent text REFERENCES memory_api.api_keys ON DELETE CASCADE,
    created_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz,
    revoked_at timestamptz
);
CREATE INDEX api_keys_by_owner ON memory_api.api_keys (owner);

-- A temporary agent. Its memories belong to an owner address made for it alone.
CREATE TABLE memory_api.sandboxes (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    owner text NOT NULL UNIQUE,
    token_hash bytea NOT NULL UNIQUE,
    claim_code_hash bytea NOT NULL UNIQUE,
    client_name text NOT NULL,
    status text NOT NULL DEFAULT 'unclaimed'
        CHECK (status IN ('unclaimed', 'pending_bind_confirmation', 'claimed')),
    claimed_with text REFERENCES memory_api.api_keys ON DELETE SET NULL,
    confirmation_token text,
    created_at timestamptz NOT NULL,
    expires_at timestamptz NOT NULL
);
CREATE INDEX sandboxes_by_expiry ON memory_api.sandboxes (expires_at);
