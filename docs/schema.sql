-- Today's tables, written by `make schema`. The migrations say what each is for, and each package's
-- routines/ has its functions.

CREATE SCHEMA memory_api;

CREATE TYPE memory_api.feed_page AS (
	obstacle text,
	progress bigint,
	generation bigint,
	read_at timestamp with time zone,
	horizon timestamp with time zone,
	last_stamp timestamp with time zone,
	purged_through timestamp with time zone,
	has_more boolean,
	last_time text,
	last_name text,
	items text,
	deleted text
);

CREATE TYPE memory_api.memory_filter AS (
	path text,
	path_prefix text,
	bucket text,
	scope text,
	memory_type text,
	deleted boolean,
	created_since timestamp with time zone,
	created_until timestamp with time zone,
	updated_since timestamp with time zone,
	updated_until timestamp with time zone,
	user_id text,
	session_id text,
	agent_id text,
	source text,
	semantic_key text,
	metadata jsonb,
	readable boolean
);

CREATE TYPE memory_api.source_row AS (
	id text,
	owner text,
	namespace text,
	blob_id text,
	created_at timestamp with time zone,
	updated_at timestamp with time zone,
	size bigint,
	agent_id text,
	package_id text,
	end_epoch bigint,
	expires_at timestamp with time zone,
	importance real,
	version integer
);

CREATE TYPE memory_api.weighed_query AS (
	corpus integer,
	terms text[],
	weights double precision[],
	postings bigint[],
	flat double precision,
	slope double precision,
	most_postings bigint
);

CREATE TABLE memory_api.shelves (
    owner_id bigint NOT NULL,
    shelf bigint NOT NULL,
    changed_at timestamp with time zone NOT NULL,
    agent_id text COLLATE pg_catalog."C",
    expired boolean NOT NULL,
    memory_count bigint NOT NULL,
    storage_used numeric NOT NULL,
    last_written timestamp with time zone,
    first_expiry timestamp with time zone,
    first_written timestamp with time zone,
    last_expiry timestamp with time zone,
    shortest_life interval
)
WITH (autovacuum_vacuum_scale_factor='0.01', autovacuum_vacuum_threshold='1000');

CREATE TABLE memory_api.corpora (
    id integer NOT NULL,
    owner text NOT NULL,
    kind text NOT NULL,
    documents bigint DEFAULT 0 NOT NULL,
    total_length bigint DEFAULT 0 NOT NULL,
    bytes bigint DEFAULT 0 NOT NULL,
    recipe text,
    CONSTRAINT corpora_kind_check CHECK ((kind = ANY (ARRAY['memories'::text, 'knowledge'::text])))
)
WITH (fillfactor='50');

CREATE TABLE memory_api.memories (
    number bigint NOT NULL,
    created_at timestamp with time zone NOT NULL,
    updated_at timestamp with time zone NOT NULL,
    expires_at timestamp with time zone,
    deleted_at timestamp with time zone,
    redacted_at timestamp with time zone,
    importance double precision,
    confidence double precision,
    corpus integer NOT NULL,
    version integer NOT NULL,
    id text NOT NULL,
    owner text NOT NULL,
    path text NOT NULL COLLATE pg_catalog."C",
    bucket text NOT NULL,
    scope text COLLATE pg_catalog."C",
    memory_type text NOT NULL,
    semantic_key text,
    agent_id text,
    agent_instance_id text,
    source text,
    status_reason text,
    metadata jsonb NOT NULL,
    provenance jsonb,
    content text NOT NULL,
    length integer NOT NULL,
    terms text NOT NULL,
    user_id text,
    session_id text,
    written_by jsonb,
    superseded_by text,
    import_key uuid,
    later_import_keys uuid[],
    deleted_by jsonb,
    role text,
    source_key uuid
);
ALTER TABLE ONLY memory_api.memories ALTER COLUMN path SET STATISTICS 0;
ALTER TABLE ONLY memory_api.memories ALTER COLUMN semantic_key SET STATISTICS 0;
ALTER TABLE ONLY memory_api.memories ALTER COLUMN status_reason SET STATISTICS 0;
ALTER TABLE ONLY memory_api.memories ALTER COLUMN metadata SET STATISTICS 0;
ALTER TABLE ONLY memory_api.memories ALTER COLUMN provenance SET STATISTICS 0;
ALTER TABLE ONLY memory_api.memories ALTER COLUMN content SET STATISTICS 0;
ALTER TABLE ONLY memory_api.memories ALTER COLUMN terms SET STATISTICS 0;
ALTER TABLE ONLY memory_api.memories ALTER COLUMN user_id SET STATISTICS 0;
ALTER TABLE ONLY memory_api.memories ALTER COLUMN session_id SET STATISTICS 0;
ALTER TABLE ONLY memory_api.memories ALTER COLUMN import_key SET STATISTICS 0;
ALTER TABLE ONLY memory_api.memories ALTER COLUMN later_import_keys SET STATISTICS 0;
ALTER TABLE ONLY memory_api.memories ALTER COLUMN source_key SET STATISTICS 0;

ALTER TABLE memory_api.memories ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME memory_api.memories_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE memory_api.knowledge_bases (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    owner text NOT NULL,
    name text NOT NULL,
    description text,
    created_at timestamp with time zone NOT NULL,
    number bigint DEFAULT nextval('memory_api.memories_number_seq'::regclass) NOT NULL
);
ALTER TABLE ONLY memory_api.knowledge_bases ALTER COLUMN name SET STATISTICS 0;
ALTER TABLE ONLY memory_api.knowledge_bases ALTER COLUMN description SET STATISTICS 0;

CREATE TABLE memory_api.knowledge_items (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    revision_id uuid DEFAULT gen_random_uuid() NOT NULL,
    base uuid NOT NULL,
    title text NOT NULL,
    status text NOT NULL,
    agent_id text,
    agent_instance_id text,
    source text,
    created_at timestamp with time zone NOT NULL,
    content text NOT NULL,
    number bigint DEFAULT nextval('memory_api.memories_number_seq'::regclass) NOT NULL,
    version integer DEFAULT 1 NOT NULL,
    updated_at timestamp with time zone,
    user_id text,
    CONSTRAINT knowledge_items_status_check CHECK ((status = ANY (ARRAY['draft'::text, 'published'::text])))
);
ALTER TABLE ONLY memory_api.knowledge_items ALTER COLUMN title SET STATISTICS 0;
ALTER TABLE ONLY memory_api.knowledge_items ALTER COLUMN content SET STATISTICS 0;
ALTER TABLE ONLY memory_api.knowledge_items ALTER COLUMN user_id SET STATISTICS 0;

CREATE TABLE memory_api.oauth_grants (
    id bigint NOT NULL,
    client_id text NOT NULL,
    key_id text,
    resource text NOT NULL,
    code_challenge text NOT NULL,
    redirect_uri text NOT NULL,
    created_at timestamp with time zone,
    last_used_at timestamp with time zone,
    form_hash bytea,
    person text NOT NULL
);

CREATE TABLE memory_api.api_keys (
    id text NOT NULL,
    key_hash bytea NOT NULL,
    owner text NOT NULL,
    scopes text[] NOT NULL,
    team text,
    label text NOT NULL,
    parent text,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    expires_at timestamp with time zone,
    revoked_at timestamp with time zone,
    last_used_at timestamp with time zone,
    budgets jsonb
);

CREATE TABLE memory_api.namespaces (
    owner_id bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    stamp timestamp with time zone NOT NULL,
    memory_count bigint NOT NULL,
    storage_used numeric NOT NULL,
    rendered text,
    from_relayer boolean
)
WITH (autovacuum_vacuum_scale_factor='0.01', autovacuum_vacuum_threshold='1000');

CREATE TABLE memory_api.outbox_marks (
    owner_id bigint NOT NULL,
    moves bigint NOT NULL,
    server_started_at timestamp with time zone NOT NULL,
    unread int8multirange NOT NULL,
    transaction_id bigint NOT NULL,
    written_at timestamp with time zone NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.01', autovacuum_vacuum_threshold='1000');

CREATE TABLE memory_api.sign_ins (
    issuer text NOT NULL,
    subject text NOT NULL,
    person text NOT NULL,
    email text,
    key_hash bytea NOT NULL,
    is_linked boolean NOT NULL
);

CREATE TABLE memory_api.audit (
    happened_at timestamp with time zone NOT NULL,
    id uuid NOT NULL,
    count bigint NOT NULL,
    owner text NOT NULL,
    action text NOT NULL,
    actor jsonb NOT NULL,
    ids text[] NOT NULL
);

ALTER TABLE memory_api.corpora ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME memory_api.corpora_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE memory_api.expiry_checks (
    owner_id bigint NOT NULL,
    due_at timestamp with time zone NOT NULL,
    rank double precision NOT NULL,
    turn bigint DEFAULT 0 NOT NULL,
    failures integer DEFAULT 0 NOT NULL,
    misses integer DEFAULT 0 NOT NULL,
    requested_at timestamp with time zone,
    last_requested_at timestamp with time zone,
    began_at timestamp with time zone,
    chain_cursor text,
    apply_through timestamp with time zone,
    applied_stamp timestamp with time zone,
    applied_id text,
    missing_digest numeric,
    unresolved_since timestamp with time zone
);

CREATE TABLE memory_api.feed (
    owner_id bigint NOT NULL,
    namespace_key bigint NOT NULL,
    memory_key bigint NOT NULL,
    stamp timestamp with time zone NOT NULL,
    deleted boolean NOT NULL,
    superseded boolean NOT NULL,
    expired boolean,
    expires_at timestamp with time zone,
    memory_id text NOT NULL COLLATE pg_catalog."C",
    rendered text NOT NULL,
    namespace text NOT NULL,
    size bigint,
    version integer,
    blob_id text,
    published_at timestamp with time zone,
    shelf bigint,
    created_at timestamp with time zone
)
WITH (autovacuum_vacuum_scale_factor='0.01', autovacuum_vacuum_threshold='5000');

CREATE TABLE memory_api.gateways (
    name text NOT NULL,
    tended_until timestamp with time zone NOT NULL,
    ends_with_notifier boolean NOT NULL,
    feeds_state text
);

CREATE TABLE memory_api.idempotency_keys (
    owner text NOT NULL,
    key_hash bytea NOT NULL,
    request_hash bytea,
    memory_id text NOT NULL,
    created_at timestamp with time zone NOT NULL
);
ALTER TABLE ONLY memory_api.idempotency_keys ALTER COLUMN request_hash SET STATISTICS 0;

CREATE TABLE memory_api.incidents (
    kind text NOT NULL,
    happened_at timestamp with time zone NOT NULL,
    owner_id bigint DEFAULT 0 NOT NULL,
    stamp timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    memory_id text DEFAULT ''::text NOT NULL COLLATE pg_catalog."C"
)
WITH (vacuum_truncate='false', autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='50');

ALTER TABLE ONLY memory_api.incidents REPLICA IDENTITY FULL;

CREATE TABLE memory_api.invitations (
    invitee text NOT NULL,
    team text,
    role text,
    expires_at timestamp with time zone NOT NULL,
    invited_by text,
    CONSTRAINT invitations_check CHECK (((team IS NULL) = (role IS NULL))),
    CONSTRAINT invitations_role_check CHECK ((role = ANY (ARRAY['viewer'::text, 'editor'::text, 'admin'::text])))
);

ALTER TABLE ONLY memory_api.invitations REPLICA IDENTITY FULL;

CREATE TABLE memory_api.leases (
    owner_id bigint NOT NULL,
    memory_id text NOT NULL,
    blob_id text NOT NULL,
    end_epoch integer NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    relayer_end_epoch integer
);

CREATE TABLE memory_api.leftovers (
    owner text NOT NULL,
    gone_on date NOT NULL,
    bytes bigint NOT NULL
);

CREATE TABLE memory_api.listed_blobs (
    owner_id bigint NOT NULL,
    blob_id text NOT NULL,
    end_epoch integer NOT NULL
);

CREATE TABLE memory_api.memory_versions (
    number bigint DEFAULT nextval('memory_api.memories_number_seq'::regclass) NOT NULL,
    corpus integer NOT NULL,
    version integer NOT NULL,
    memory_id text NOT NULL,
    fields jsonb NOT NULL
);
ALTER TABLE ONLY memory_api.memory_versions ALTER COLUMN fields SET STATISTICS 0;

CREATE TABLE memory_api.migrations (
    name text NOT NULL,
    checksum text NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);

CREATE TABLE memory_api.nonce_memories (
    place text NOT NULL,
    layout text NOT NULL,
    mark text NOT NULL,
    whole_since bigint NOT NULL
);

CREATE TABLE memory_api.oauth_clients (
    id text NOT NULL,
    metadata text NOT NULL,
    secret_hash bytea,
    verified boolean DEFAULT false NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    purge_at timestamp with time zone NOT NULL,
    approved boolean DEFAULT false NOT NULL,
    fetched_at timestamp with time zone
);

ALTER TABLE memory_api.oauth_grants ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME memory_api.oauth_grants_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE memory_api.oauth_tokens (
    token_hash bytea NOT NULL,
    grant_id bigint NOT NULL,
    kind text NOT NULL,
    scopes text[] NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    spent boolean DEFAULT false NOT NULL,
    spent_at timestamp with time zone,
    CONSTRAINT oauth_tokens_kind_check CHECK ((kind = ANY (ARRAY['code'::text, 'access'::text, 'refresh'::text])))
);

CREATE TABLE memory_api.outbox (
    owner_key bigint NOT NULL,
    transaction_id bigint NOT NULL,
    written_at timestamp with time zone NOT NULL,
    from_relayer boolean NOT NULL,
    owner text NOT NULL,
    memory_id text NOT NULL
)
WITH (vacuum_truncate='false', autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='5000');

ALTER TABLE ONLY memory_api.outbox REPLICA IDENTITY FULL;

CREATE TABLE memory_api.owners (
    id bigint NOT NULL,
    address text NOT NULL,
    purged_through timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL,
    check_requested_at timestamp with time zone,
    era bigint,
    era_server text,
    namespaces_purged_through timestamp with time zone DEFAULT '1970-01-01 00:00:00+00'::timestamp with time zone NOT NULL
)
WITH (fillfactor='50');

ALTER TABLE memory_api.owners ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME memory_api.owners_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE memory_api.passages (
    number bigint NOT NULL,
    item uuid NOT NULL,
    start integer NOT NULL,
    content text NOT NULL,
    length integer DEFAULT 0 NOT NULL,
    terms text DEFAULT ''::text NOT NULL,
    heading text
);
ALTER TABLE ONLY memory_api.passages ALTER COLUMN content SET STATISTICS 0;
ALTER TABLE ONLY memory_api.passages ALTER COLUMN terms SET STATISTICS 0;
ALTER TABLE ONLY memory_api.passages ALTER COLUMN heading SET STATISTICS 0;

ALTER TABLE memory_api.passages ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME memory_api.passages_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE memory_api.past_eras (
    owner_id bigint NOT NULL,
    era bigint NOT NULL,
    last_stamp timestamp with time zone NOT NULL
);

CREATE TABLE memory_api.people (
    address text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    disabled_at timestamp with time zone
);

CREATE TABLE memory_api.postings (
    document bigint NOT NULL,
    corpus integer NOT NULL,
    frequency smallint NOT NULL,
    length smallint NOT NULL,
    term text NOT NULL COLLATE pg_catalog."C"
)
WITH (autovacuum_vacuum_insert_scale_factor='0.01', autovacuum_vacuum_insert_threshold='20000', autovacuum_vacuum_scale_factor='0.02');
ALTER TABLE ONLY memory_api.postings ALTER COLUMN term SET STATISTICS 0;

CREATE TABLE memory_api.rechecks (
    owner_id bigint NOT NULL,
    began_at timestamp with time zone NOT NULL,
    batches bigint NOT NULL,
    pass integer,
    from_time timestamp with time zone NOT NULL,
    from_id text NOT NULL
)
WITH (fillfactor='50');

CREATE TABLE memory_api.releases (
    name text NOT NULL,
    installed_at timestamp with time zone NOT NULL,
    served_at timestamp with time zone,
    job_holders jsonb DEFAULT '{}'::jsonb NOT NULL
);

CREATE TABLE memory_api.sandboxes (
    id uuid DEFAULT gen_random_uuid() NOT NULL,
    owner text NOT NULL,
    token_hash bytea NOT NULL,
    claim_code_hash bytea NOT NULL,
    client_name text NOT NULL,
    status text DEFAULT 'unclaimed'::text NOT NULL,
    claimed_with text,
    confirmation_token text,
    created_at timestamp with time zone NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    CONSTRAINT sandboxes_status_check CHECK ((status = ANY (ARRAY['unclaimed'::text, 'pending_bind_confirmation'::text, 'claimed'::text])))
);

CREATE TABLE memory_api.state (
    singleton boolean DEFAULT true NOT NULL,
    generation bigint DEFAULT ((EXTRACT(epoch FROM clock_timestamp()) * (1000)::numeric))::bigint NOT NULL,
    attachment text DEFAULT 'never'::text NOT NULL,
    copy_progress jsonb,
    unserved_from bigint,
    half_filled int8range,
    relayer_table text,
    table_oids oid[],
    first_era bigint,
    first_server text,
    first_era_began_at timestamp with time zone,
    fingerprint jsonb,
    recheck_began_at timestamp with time zone,
    recheck_progress jsonb,
    cursor_key uuid,
    last_plain_cursor bigint,
    CONSTRAINT state_attachment_check CHECK ((attachment = ANY (ARRAY['never'::text, 'copying'::text, 'attached'::text, 'detached'::text]))),
    CONSTRAINT state_singleton_check CHECK (singleton)
);

CREATE TABLE memory_api.stirrings (
    owner_id bigint NOT NULL,
    stirred_at timestamp with time zone NOT NULL
)
WITH (vacuum_truncate='false', autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='5000');

ALTER TABLE ONLY memory_api.stirrings REPLICA IDENTITY FULL;

CREATE TABLE memory_api.team_members (
    team text NOT NULL,
    member text NOT NULL,
    role text NOT NULL,
    active boolean DEFAULT true NOT NULL,
    CONSTRAINT team_members_role_check CHECK ((role = ANY (ARRAY['viewer'::text, 'editor'::text, 'admin'::text])))
);

CREATE TABLE memory_api.teams (
    address text NOT NULL,
    name text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    is_the_operators boolean DEFAULT true NOT NULL
);

CREATE TABLE memory_api.token_signers (
    public_key bytea NOT NULL,
    key_id text NOT NULL,
    key_hash bytea NOT NULL,
    counts_until timestamp with time zone DEFAULT (now() + '30 days'::interval) NOT NULL
);

CREATE TABLE memory_api.unindexed (
    document bigint NOT NULL,
    ticket bigint NOT NULL,
    queued_at timestamp with time zone DEFAULT now() NOT NULL,
    corpus integer NOT NULL,
    start integer DEFAULT 0 NOT NULL
);

ALTER TABLE memory_api.unindexed ALTER COLUMN ticket ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME memory_api.unindexed_ticket_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE memory_api.vectors (
    document bigint NOT NULL,
    corpus integer NOT NULL,
    start integer NOT NULL,
    model integer NOT NULL,
    signs bit varying NOT NULL,
    vector bytea NOT NULL
)
WITH (autovacuum_vacuum_insert_scale_factor='0.01', autovacuum_vacuum_insert_threshold='2000', autovacuum_vacuum_scale_factor='0.02');
ALTER TABLE ONLY memory_api.vectors ALTER COLUMN signs SET STATISTICS 0;
ALTER TABLE ONLY memory_api.vectors ALTER COLUMN vector SET STATISTICS 0;

CREATE TABLE memory_api.watchers (
    id text NOT NULL,
    gateway text NOT NULL,
    owner text NOT NULL,
    created_at timestamp with time zone NOT NULL,
    key_hash bytea,
    credential jsonb,
    url text,
    secret text,
    owed_since timestamp with time zone,
    sending_since timestamp with time zone,
    not_before timestamp with time zone DEFAULT '-infinity'::timestamp with time zone NOT NULL,
    told_at timestamp with time zone,
    failures integer DEFAULT 0 NOT NULL,
    last_error text,
    last_error_at timestamp with time zone,
    is_disabled boolean DEFAULT false NOT NULL,
    is_slow boolean DEFAULT false NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='5000');

ALTER TABLE ONLY memory_api.api_keys
    ADD CONSTRAINT api_keys_key_hash_key UNIQUE (key_hash);

ALTER TABLE ONLY memory_api.api_keys
    ADD CONSTRAINT api_keys_pkey PRIMARY KEY (id);

ALTER TABLE ONLY memory_api.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (id, action, owner);

ALTER TABLE ONLY memory_api.corpora
    ADD CONSTRAINT corpora_owner_kind_key UNIQUE (owner, kind);

ALTER TABLE ONLY memory_api.corpora
    ADD CONSTRAINT corpora_pkey PRIMARY KEY (id);

ALTER TABLE ONLY memory_api.expiry_checks
    ADD CONSTRAINT expiry_checks_pkey PRIMARY KEY (owner_id);

ALTER TABLE ONLY memory_api.feed
    ADD CONSTRAINT feed_pkey PRIMARY KEY (namespace_key, stamp, memory_id);

ALTER TABLE ONLY memory_api.gateways
    ADD CONSTRAINT gateways_pkey PRIMARY KEY (name);

ALTER TABLE ONLY memory_api.idempotency_keys
    ADD CONSTRAINT idempotency_keys_pkey PRIMARY KEY (owner, key_hash);

ALTER TABLE ONLY memory_api.knowledge_bases
    ADD CONSTRAINT knowledge_bases_pkey PRIMARY KEY (id);

ALTER TABLE ONLY memory_api.knowledge_items
    ADD CONSTRAINT knowledge_items_pkey PRIMARY KEY (id);

ALTER TABLE ONLY memory_api.leases
    ADD CONSTRAINT leases_pkey PRIMARY KEY (owner_id, memory_id);

ALTER TABLE ONLY memory_api.leftovers
    ADD CONSTRAINT leftovers_pkey PRIMARY KEY (owner, gone_on);

ALTER TABLE ONLY memory_api.listed_blobs
    ADD CONSTRAINT listed_blobs_pkey PRIMARY KEY (owner_id, blob_id);

ALTER TABLE ONLY memory_api.memories
    ADD CONSTRAINT memories_number_key UNIQUE (number);

ALTER TABLE ONLY memory_api.memories
    ADD CONSTRAINT memories_pkey PRIMARY KEY (id);

ALTER TABLE ONLY memory_api.memory_versions
    ADD CONSTRAINT memory_versions_pkey PRIMARY KEY (memory_id, version);

ALTER TABLE ONLY memory_api.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (name);

ALTER TABLE ONLY memory_api.namespaces
    ADD CONSTRAINT namespaces_by_name PRIMARY KEY (owner_id, name, stamp);

ALTER TABLE ONLY memory_api.nonce_memories
    ADD CONSTRAINT nonce_memories_pkey PRIMARY KEY (place);

ALTER TABLE ONLY memory_api.oauth_clients
    ADD CONSTRAINT oauth_clients_pkey PRIMARY KEY (id);

ALTER TABLE ONLY memory_api.oauth_grants
    ADD CONSTRAINT oauth_grants_form_hash_key UNIQUE (form_hash);

ALTER TABLE ONLY memory_api.oauth_grants
    ADD CONSTRAINT oauth_grants_pkey PRIMARY KEY (id);

ALTER TABLE ONLY memory_api.oauth_tokens
    ADD CONSTRAINT oauth_tokens_pkey PRIMARY KEY (token_hash);

ALTER TABLE ONLY memory_api.outbox_marks
    ADD CONSTRAINT outbox_marks_pkey PRIMARY KEY (owner_id, moves);

ALTER TABLE ONLY memory_api.owners
    ADD CONSTRAINT owners_address_key UNIQUE (address);

ALTER TABLE ONLY memory_api.owners
    ADD CONSTRAINT owners_pkey PRIMARY KEY (id);

ALTER TABLE ONLY memory_api.passages
    ADD CONSTRAINT passages_pkey PRIMARY KEY (number);

ALTER TABLE ONLY memory_api.past_eras
    ADD CONSTRAINT past_eras_pkey PRIMARY KEY (owner_id, era);

ALTER TABLE ONLY memory_api.people
    ADD CONSTRAINT people_pkey PRIMARY KEY (address);

ALTER TABLE ONLY memory_api.rechecks
    ADD CONSTRAINT rechecks_pkey PRIMARY KEY (owner_id);

ALTER TABLE ONLY memory_api.releases
    ADD CONSTRAINT releases_pkey PRIMARY KEY (name);

ALTER TABLE ONLY memory_api.sandboxes
    ADD CONSTRAINT sandboxes_claim_code_hash_key UNIQUE (claim_code_hash);

ALTER TABLE ONLY memory_api.sandboxes
    ADD CONSTRAINT sandboxes_owner_key UNIQUE (owner);

ALTER TABLE ONLY memory_api.sandboxes
    ADD CONSTRAINT sandboxes_pkey PRIMARY KEY (id);

ALTER TABLE ONLY memory_api.sandboxes
    ADD CONSTRAINT sandboxes_token_hash_key UNIQUE (token_hash);

ALTER TABLE ONLY memory_api.shelves
    ADD CONSTRAINT shelves_pkey PRIMARY KEY (owner_id, shelf, changed_at);

ALTER TABLE ONLY memory_api.sign_ins
    ADD CONSTRAINT sign_ins_pkey PRIMARY KEY (issuer, subject);

ALTER TABLE ONLY memory_api.state
    ADD CONSTRAINT state_pkey PRIMARY KEY (singleton);

ALTER TABLE ONLY memory_api.team_members
    ADD CONSTRAINT team_members_pkey PRIMARY KEY (team, member);

ALTER TABLE ONLY memory_api.teams
    ADD CONSTRAINT teams_pkey PRIMARY KEY (address);

ALTER TABLE ONLY memory_api.token_signers
    ADD CONSTRAINT token_signers_pkey PRIMARY KEY (public_key);

ALTER TABLE ONLY memory_api.unindexed
    ADD CONSTRAINT unindexed_pkey PRIMARY KEY (corpus, document, ticket);

ALTER TABLE ONLY memory_api.vectors
    ADD CONSTRAINT vectors_pkey PRIMARY KEY (corpus, document, start) INCLUDE (model, signs);

ALTER TABLE ONLY memory_api.watchers
    ADD CONSTRAINT watchers_pkey PRIMARY KEY (id);

CREATE INDEX api_keys_by_owner ON memory_api.api_keys USING btree (owner);

CREATE INDEX api_keys_by_parent ON memory_api.api_keys USING btree (parent) WHERE (parent IS NOT NULL);

CREATE INDEX audit_by_age ON memory_api.audit USING btree (happened_at);

CREATE INDEX audit_by_owner ON memory_api.audit USING btree (owner, happened_at);

CREATE INDEX expiry_checks_by_rank ON memory_api.expiry_checks USING btree (rank);

CREATE INDEX feed_by_memory ON memory_api.feed USING btree (memory_key);

CREATE INDEX feed_by_owner ON memory_api.feed USING btree (owner_id, stamp, memory_id) WHERE (NOT superseded);

CREATE INDEX feed_namespace_by_age ON memory_api.feed USING btree (namespace_key, created_at, memory_id) WHERE (created_at IS NOT NULL);

CREATE INDEX feed_namespace_by_expiry ON memory_api.feed USING btree (namespace_key, COALESCE(expires_at, 'infinity'::timestamp with time zone), memory_id) WHERE (created_at IS NOT NULL);

CREATE INDEX feed_shelf_by_age ON memory_api.feed USING btree (owner_id, shelf, created_at, memory_id, COALESCE(expires_at, 'infinity'::timestamp with time zone)) WHERE (shelf IS NOT NULL);

CREATE INDEX feed_shelf_by_expiry ON memory_api.feed USING btree (owner_id, shelf, COALESCE(expires_at, 'infinity'::timestamp with time zone), memory_id) WHERE (shelf IS NOT NULL);

CREATE INDEX feed_tombstones ON memory_api.feed USING btree (stamp) WHERE deleted;

CREATE INDEX idempotency_keys_by_age ON memory_api.idempotency_keys USING btree (created_at);

CREATE INDEX idempotency_keys_by_memory ON memory_api.idempotency_keys USING btree (memory_id);

CREATE INDEX incidents_by_kind ON memory_api.incidents USING btree (kind);

CREATE UNIQUE INDEX invitations_by_invitee ON memory_api.invitations USING btree (invitee, COALESCE(team, ''::text));

CREATE INDEX invitations_by_team ON memory_api.invitations USING btree (team);

CREATE INDEX knowledge_bases_by_owner ON memory_api.knowledge_bases USING btree (owner, number);

CREATE INDEX knowledge_items_by_base ON memory_api.knowledge_items USING btree (base, number);

CREATE INDEX knowledge_items_by_user_id ON memory_api.knowledge_items USING btree (user_id) WHERE (user_id IS NOT NULL);

CREATE INDEX memories_by_agent_id ON memory_api.memories USING btree (corpus, agent_id, created_at, number) WHERE (agent_id IS NOT NULL);

CREATE INDEX memories_by_bucket ON memory_api.memories USING btree (corpus, bucket, created_at, number);

CREATE INDEX memories_by_content ON memory_api.memories USING btree (hashtextextended(content, (corpus)::bigint));
ALTER INDEX memory_api.memories_by_content ALTER COLUMN 1 SET STATISTICS 0;

CREATE INDEX memories_by_creation ON memory_api.memories USING btree (corpus, created_at, number);

CREATE INDEX memories_by_expiry ON memory_api.memories USING btree (corpus, expires_at) WHERE (expires_at IS NOT NULL);

CREATE INDEX memories_by_import_key ON memory_api.memories USING btree (import_key) WHERE (import_key IS NOT NULL);

CREATE INDEX memories_by_metadata ON memory_api.memories USING gin (metadata jsonb_path_ops) WITH (gin_pending_list_limit='256') WHERE (metadata <> '{}'::jsonb);

CREATE INDEX memories_by_number ON memory_api.memories USING btree (corpus, number);

CREATE INDEX memories_by_path ON memory_api.memories USING btree (corpus, path);

CREATE INDEX memories_by_scope ON memory_api.memories USING btree (corpus, scope, updated_at) WHERE (scope IS NOT NULL);

CREATE INDEX memories_by_session_id ON memory_api.memories USING btree (corpus, session_id, created_at, number) WHERE (session_id IS NOT NULL);

CREATE INDEX memories_by_source ON memory_api.memories USING btree (corpus, source, created_at, number) WHERE (source IS NOT NULL);

CREATE INDEX memories_by_source_key ON memory_api.memories USING btree (source_key) WHERE (source_key IS NOT NULL);

CREATE INDEX memories_by_successor ON memory_api.memories USING btree (superseded_by) WHERE (superseded_by IS NOT NULL);

CREATE INDEX memories_by_update ON memory_api.memories USING btree (corpus, updated_at, number);

CREATE INDEX memories_by_user_id ON memory_api.memories USING btree (corpus, user_id, created_at, number) WHERE (user_id IS NOT NULL);

CREATE INDEX memories_by_users_key ON memory_api.memories USING btree (hashtextextended(semantic_key, (corpus)::bigint), COALESCE(user_id, ''::text)) WHERE (semantic_key IS NOT NULL);
ALTER INDEX memory_api.memories_by_users_key ALTER COLUMN 1 SET STATISTICS 0;
ALTER INDEX memory_api.memories_by_users_key ALTER COLUMN 2 SET STATISTICS 0;

CREATE INDEX memories_of_user ON memory_api.memories USING btree (corpus, user_id, number) INCLUDE (length);

CREATE INDEX memories_out_of_use ON memory_api.memories USING btree (corpus, created_at, number) WHERE (deleted_at IS NOT NULL);

CREATE INDEX memory_versions_by_number ON memory_api.memory_versions USING btree (corpus, number);

CREATE INDEX namespaces_by_stamp ON memory_api.namespaces USING btree (owner_id, stamp, name);

CREATE INDEX namespaces_emptied ON memory_api.namespaces USING btree (stamp) WHERE ((memory_count = 0) AND (from_relayer IS NOT TRUE));

CREATE INDEX oauth_clients_by_purge ON memory_api.oauth_clients USING btree (purge_at) WHERE (NOT verified);

CREATE INDEX oauth_grants_by_client ON memory_api.oauth_grants USING btree (client_id);

CREATE INDEX oauth_grants_by_key ON memory_api.oauth_grants USING btree (key_id);

CREATE INDEX oauth_grants_by_person ON memory_api.oauth_grants USING btree (person);

CREATE INDEX oauth_tokens_by_expiry ON memory_api.oauth_tokens USING btree (expires_at);

CREATE INDEX oauth_tokens_by_grant ON memory_api.oauth_tokens USING btree (grant_id);

CREATE INDEX outbox_by_owner ON memory_api.outbox USING btree (owner_key, transaction_id, written_at);

CREATE INDEX passages_by_item ON memory_api.passages USING btree (item);

CREATE UNIQUE INDEX postings_by_term ON memory_api.postings USING btree (corpus, term, document) INCLUDE (frequency, length);

ALTER TABLE ONLY memory_api.postings REPLICA IDENTITY USING INDEX postings_by_term;

CREATE INDEX sandboxes_by_expiry ON memory_api.sandboxes USING btree (expires_at);

CREATE INDEX shelves_lapsing ON memory_api.shelves USING btree (first_expiry) WHERE ((NOT expired) AND (first_expiry IS NOT NULL));

CREATE INDEX sign_ins_by_email ON memory_api.sign_ins USING btree (email);

CREATE INDEX sign_ins_by_person ON memory_api.sign_ins USING btree (person);

CREATE INDEX stirrings_by_owner ON memory_api.stirrings USING btree (owner_id);

CREATE UNIQUE INDEX teams_by_name ON memory_api.teams USING btree (lower(name)) WHERE is_the_operators;

CREATE INDEX token_signers_by_key ON memory_api.token_signers USING btree (key_id);

CREATE INDEX uncut_passages ON memory_api.passages USING btree (item) WHERE (heading IS NULL);

CREATE INDEX watchers_by_gateway ON memory_api.watchers USING btree (gateway) WHERE (NOT is_disabled);

CREATE INDEX watchers_by_owner ON memory_api.watchers USING btree (owner);

CREATE INDEX watchers_to_tell ON memory_api.watchers USING btree (gateway, not_before) WHERE ((owed_since IS NOT NULL) OR (sending_since IS NOT NULL));

CREATE INDEX working_memories ON memory_api.memories USING btree (corpus) INCLUDE (number) WHERE (memory_type = 'working'::text);

CREATE TRIGGER enrol_person BEFORE INSERT ON memory_api.api_keys FOR EACH ROW EXECUTE FUNCTION memory_api.enrol_person('owner');

CREATE TRIGGER enrol_person BEFORE INSERT ON memory_api.team_members FOR EACH ROW EXECUTE FUNCTION memory_api.enrol_person('member');

CREATE TRIGGER memory_api_delete AFTER DELETE ON memory_api.memories REFERENCING OLD TABLE AS old_rows FOR EACH STATEMENT EXECUTE FUNCTION memory_api.note_changes();

ALTER TABLE memory_api.memories ENABLE ALWAYS TRIGGER memory_api_delete;

CREATE TRIGGER memory_api_insert AFTER INSERT ON memory_api.memories REFERENCING NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION memory_api.note_changes();

ALTER TABLE memory_api.memories ENABLE ALWAYS TRIGGER memory_api_insert;

CREATE TRIGGER memory_api_truncate AFTER TRUNCATE ON memory_api.memories FOR EACH STATEMENT EXECUTE FUNCTION memory_api.note_changes();

ALTER TABLE memory_api.memories ENABLE ALWAYS TRIGGER memory_api_truncate;

CREATE TRIGGER memory_api_update AFTER UPDATE ON memory_api.memories REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows FOR EACH STATEMENT EXECUTE FUNCTION memory_api.note_changes();

ALTER TABLE memory_api.memories ENABLE ALWAYS TRIGGER memory_api_update;

CREATE TRIGGER take_person_from_key BEFORE INSERT OR UPDATE OF key_id ON memory_api.oauth_grants FOR EACH ROW WHEN ((new.key_id IS NOT NULL)) EXECUTE FUNCTION memory_api.take_person_from_key();

ALTER TABLE ONLY memory_api.api_keys
    ADD CONSTRAINT api_keys_owner_fkey FOREIGN KEY (owner) REFERENCES memory_api.people(address);

ALTER TABLE ONLY memory_api.api_keys
    ADD CONSTRAINT api_keys_parent_fkey FOREIGN KEY (parent) REFERENCES memory_api.api_keys(id) ON DELETE CASCADE;

ALTER TABLE ONLY memory_api.api_keys
    ADD CONSTRAINT api_keys_team_fkey FOREIGN KEY (team) REFERENCES memory_api.teams(address);

ALTER TABLE ONLY memory_api.invitations
    ADD CONSTRAINT invitations_invited_by_fkey FOREIGN KEY (invited_by) REFERENCES memory_api.people(address);

ALTER TABLE ONLY memory_api.invitations
    ADD CONSTRAINT invitations_team_fkey FOREIGN KEY (team) REFERENCES memory_api.teams(address);

ALTER TABLE ONLY memory_api.knowledge_items
    ADD CONSTRAINT knowledge_items_base_fkey FOREIGN KEY (base) REFERENCES memory_api.knowledge_bases(id) ON DELETE CASCADE;

ALTER TABLE ONLY memory_api.memory_versions
    ADD CONSTRAINT memory_versions_memory_id_fkey FOREIGN KEY (memory_id) REFERENCES memory_api.memories(id) ON DELETE CASCADE;

ALTER TABLE ONLY memory_api.oauth_grants
    ADD CONSTRAINT oauth_grants_client_id_fkey FOREIGN KEY (client_id) REFERENCES memory_api.oauth_clients(id) ON DELETE CASCADE;

ALTER TABLE ONLY memory_api.oauth_grants
    ADD CONSTRAINT oauth_grants_key_id_fkey FOREIGN KEY (key_id) REFERENCES memory_api.api_keys(id) ON DELETE CASCADE;

ALTER TABLE ONLY memory_api.oauth_grants
    ADD CONSTRAINT oauth_grants_person_fkey FOREIGN KEY (person) REFERENCES memory_api.people(address);

ALTER TABLE ONLY memory_api.oauth_tokens
    ADD CONSTRAINT oauth_tokens_grant_id_fkey FOREIGN KEY (grant_id) REFERENCES memory_api.oauth_grants(id) ON DELETE CASCADE;

ALTER TABLE ONLY memory_api.passages
    ADD CONSTRAINT passages_item_fkey FOREIGN KEY (item) REFERENCES memory_api.knowledge_items(id) ON DELETE CASCADE;

ALTER TABLE ONLY memory_api.sandboxes
    ADD CONSTRAINT sandboxes_claimed_with_fkey FOREIGN KEY (claimed_with) REFERENCES memory_api.api_keys(id) ON DELETE SET NULL;

ALTER TABLE ONLY memory_api.sign_ins
    ADD CONSTRAINT sign_ins_person_fkey FOREIGN KEY (person) REFERENCES memory_api.people(address);

ALTER TABLE ONLY memory_api.team_members
    ADD CONSTRAINT team_members_member_fkey FOREIGN KEY (member) REFERENCES memory_api.people(address);

ALTER TABLE ONLY memory_api.team_members
    ADD CONSTRAINT team_members_team_fkey FOREIGN KEY (team) REFERENCES memory_api.teams(address);

ALTER TABLE ONLY memory_api.token_signers
    ADD CONSTRAINT token_signers_key_id_fkey FOREIGN KEY (key_id) REFERENCES memory_api.api_keys(id) ON DELETE CASCADE;

CREATE POLICY restored ON memory_api.state USING (true);
