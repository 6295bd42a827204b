-- One row for each kind of change that a request made. It holds no text, and no end user's id.
CREATE TABLE memory_api.audit (
    happened_at timestamptz NOT NULL,
    id uuid NOT NULL,
    count bigint NOT NULL,
    owner text NOT NULL,
    action text NOT NULL,
    actor jsonb NOT NULL,
    -- The first of the `count` things that it changed.
    ids text[] NOT NULL,
    PRIMARY KEY (id, action, owner)
);
CREATE INDEX audit_by_owner ON memory_api.audit (owner, happened_at);
CREATE INDEX audit_by_age ON memory_api.audit (happened_at);
