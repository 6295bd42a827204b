CREATE TYPE routines.piece AS (start integer, model integer, signs text, vector text);
CREATE TYPE routines.indexed_text AS (
    terms text, frequencies integer[], length integer, recipe text, vectors routines.piece[]);
CREATE TYPE routines.indexed_passage AS (start integer, content text, heading text, indexed routines.indexed_text);
CREATE TYPE routines.indexing_result AS (
    document bigint, ticket bigint, start integer, hash text, indexed routines.indexed_text, next_start integer);
CREATE TYPE routines.weighted_word AS (weight float8, terms text[], is_extra boolean);
CREATE TYPE routines.word_query AS (k1 float8, b float8, words routines.weighted_word[], most_postings bigint);
CREATE TYPE routines.direction AS (model integer, other_model integer, signs text, strong text);

-- A query's terms, rarest first. `flat` and `slope` give BM25's allowance for a text's length. With
-- `among`, it is weighed and scored as if the corpus held only those documents.
CREATE TYPE routines.weighed_query AS (
    corpus integer, terms text[], weights float8[], postings bigint[], flat float8, slope float8,
    most_postings bigint, among bigint[], are_few boolean);
