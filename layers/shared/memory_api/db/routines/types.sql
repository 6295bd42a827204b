-- Each type in a `types.sql` is a `Command` in Python, with the same name and fields. A test holds
-- them together, so a routine can neither miss a field nor misspell one. Python's say what they mean.

CREATE TYPE routines.writing AS (
    audit_id uuid, actor jsonb, only_user text, cannot_read boolean, quota bigint, key_hash text, request_hash text);
CREATE TYPE routines.by_id AS (id uuid, only_user text);
