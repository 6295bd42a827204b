CREATE TYPE routines.save_base AS (id uuid, name text, description text);
CREATE TYPE routines.list_knowledge AS (
    base uuid, user_id text, status text, only_user text, from_number bigint, most integer);
CREATE TYPE routines.create_item AS (
    base uuid, title text, content text, status text, user_id text, source text, agent_id text,
    agent_instance_id text, passages routines.indexed_passage[]);
CREATE TYPE routines.edit_item AS (
    id uuid, title text, content text, status text, user_id text, passages routines.indexed_passage[],
    based_on integer, expected_version bigint, expected_revision uuid);
CREATE TYPE routines.erase_item AS (id uuid, expected_version bigint);
CREATE TYPE routines.read_revision AS (id uuid, only_user text, revision_id uuid, start integer, characters integer);
CREATE TYPE routines.gather_passages AS (
    base uuid, user_id text, query routines.word_query, by_words integer, meant routines.direction, by_meaning integer);
CREATE TYPE routines.load_passages AS (numbers bigint[], user_id text);
CREATE TYPE routines.recut_item AS (id uuid, version integer, passages routines.indexed_passage[]);
