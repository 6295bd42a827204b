-- An owner's feed has changed. Only a notifier deletes these, so a publisher waits for no one.
CREATE TABLE memory_api.stirrings (
    owner_id bigint NOT NULL,
    stirred_at timestamptz NOT NULL
) WITH (vacuum_truncate = false, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);
CREATE INDEX stirrings_by_owner ON memory_api.stirrings (owner_id);
ALTER TABLE memory_api.stirrings REPLICA IDENTITY FULL;

-- What holds sockets: an API Gateway API, or one process of a server. Webhooks count as one too.
CREATE TABLE memory_api.gateways (
    name text PRIMARY KEY,
    -- Until when its notifier is taken to be running.
    tended_until timestamptz NOT NULL,
    -- A server's sockets end with its process, and API Gateway's do not.
    ends_with_notifier boolean NOT NULL,
    -- What `feeds_state` was when its watchers were last all signalled.
    feeds_state text
);

-- A WebSocket, or a webhook.
CREATE TABLE memory_api.watchers (
    id text PRIMARY KEY,
    gateway text NOT NULL,
    owner text NOT NULL,
    created_at timestamptz NOT NULL,
    -- The API key that it lasts as long as, or else what stands for a signature or an owner token.
    key_hash bytea,
    credential jsonb,
    url text,
    secret text,
    -- The oldest change that no signal covers yet, and the oldest that the signal under way covers.
    owed_since timestamptz,
    sending_since timestamptz,
    not_before timestamptz NOT NULL DEFAULT '-infinity',
    told_at timestamptz,
    -- Of the signal under way.
    failures integer NOT NULL DEFAULT 0,
    last_error text,
    last_error_at timestamptz,
    is_disabled boolean NOT NULL DEFAULT false,
    -- Whether its receiver kept the last delivery waiting.
    is_slow boolean NOT NULL DEFAULT false
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);
CREATE INDEX watchers_by_owner ON memory_api.watchers (owner);
CREATE INDEX watchers_by_gateway ON memory_api.watchers (gateway) WHERE NOT is_disabled;
CREATE INDEX watchers_to_tell ON memory_api.watchers (gateway, not_before)
    WHERE owed_since IS NOT NULL OR sending_since IS NOT NULL;
