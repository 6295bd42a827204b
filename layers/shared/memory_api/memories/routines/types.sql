CREATE TYPE routines.memory_filter AS (
    path text, path_prefix text, bucket text, bucket_prefix text, scope text, scope_prefix text, memory_type text,
    user_id text, session_id text, role text, agent_id text, source text, semantic_key text, semantic_key_prefix text,
    without_user boolean, without_scope boolean, metadata jsonb, metadata_test jsonpath, row_test jsonpath,
    status text, is_expired boolean, for_recall boolean,
    created_since timestamptz, created_until timestamptz, updated_since timestamptz, updated_until timestamptz);

CREATE TYPE routines.get_memories AS (ids text[], filter routines.memory_filter);
CREATE TYPE routines.list_place AS (is_working boolean, time timestamptz, number bigint);
CREATE TYPE routines.list_page AS (
    filter routines.memory_filter, order_by text, oldest_first boolean, working_first boolean,
    after routines.list_place, skipped bigint, most integer, with_total boolean, is_whole_bucket boolean);
CREATE TYPE routines.read_history AS (id text, filter routines.memory_filter, version bigint, skipped integer, most integer);
CREATE TYPE routines.count_memories AS (
    filter routines.memory_filter, only_user text, group_by text[], top_n integer, recipe text, quota bigint);

CREATE TYPE routines.gather_memories AS (
    filter routines.memory_filter, is_narrow boolean, query routines.word_query, by_words integer, least_score float8,
    working_boost float8, meant routines.direction, by_meaning integer, period routines.memory_filter,
    wants_whole_period boolean, is_for_similar boolean, loads boolean);
CREATE TYPE routines.load_memories AS (numbers bigint[], filter routines.memory_filter);
CREATE TYPE routines.gather_one AS (id text, meant routines.direction);

CREATE TYPE routines.sandbox_limits AS (memories integer, earlier_versions integer);
CREATE TYPE routines.store_memory AS (
    columns jsonb, indexed routines.indexed_text, dedupe boolean, most_metadata_bytes integer, supersedes text,
    sandbox routines.sandbox_limits);
CREATE TYPE routines.store_messages AS (memories routines.store_memory[]);
CREATE TYPE routines.change_memory AS (
    id text, filter routines.memory_filter, expected_version bigint, move text, columns jsonb,
    merges_metadata boolean, most_metadata_bytes integer, indexed routines.indexed_text, supersedes text);
CREATE TYPE routines.forgetting AS (move text, reason text, replacement text, indexed routines.indexed_text);
CREATE TYPE routines.forget_one AS (id text, filter routines.memory_filter, expected_version bigint, how routines.forgetting);
CREATE TYPE routines.forget_many AS (
    filter routines.memory_filter, how routines.forgetting, dry_run boolean, knowledge_of text, may_erase_knowledge boolean);
