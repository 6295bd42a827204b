CREATE TYPE routines.export_page AS (
    filter routines.memory_filter, from_number bigint, most integer, with_history boolean, with_knowledge boolean);
CREATE TYPE routines.import_entry AS (
    place integer, kind text, columns jsonb, indexed routines.indexed_text, passages routines.indexed_passage[]);
CREATE TYPE routines.import_page AS (entries routines.import_entry[], lines integer, dry_run boolean, most_keys integer);
