ALTER TABLE memory_api.people ADD disabled_at timestamptz;

-- Who someone is to an OpenID provider. Their sessions act with the key that has this hash: one that they
-- linked, or else one that we made and whose secret no one has.
CREATE TABLE memory_api.sign_ins (
    issuer text,
    subject text,
    person text NOT NULL REFERENCES memory_api.people,
    -- In lower case, and only if the provider has verified it.
    email text,
    key_hash bytea NOT NULL,
    is_linked boolean NOT NULL,
    PRIMARY KEY (issuer, subject)
);
CREATE INDEX sign_ins_by_person ON memory_api.sign_ins (person);
CREATE INDEX sign_ins_by_email ON memory_api.sign_ins (email);

-- An invitee is an email or a person's address. With no team, it only lets them sign in.
CREATE TABLE memory_api.invitations (
    invitee text NOT NULL,
    team text REFERENCES memory_api.teams,
    role text CHECK (role IN ('viewer', 'editor', 'admin')),
    expires_at timestamptz NOT NULL,
    invited_by text REFERENCES memory_api.people,
    CHECK ((team IS NULL) = (role IS NULL))
);
ALTER TABLE memory_api.invitations REPLICA IDENTITY FULL;
CREATE UNIQUE INDEX invitations_by_invitee ON memory_api.invitations (invitee, coalesce(team, ''));
CREATE INDEX invitations_by_team ON memory_api.invitations (team);
