-- For db/record_cursors.py. Earlier releases' cursors were plain numbers, up to `last_plain_cursor`.
ALTER TABLE memory_api.state ADD cursor_key uuid, ADD last_plain_cursor bigint;
UPDATE memory_api.state
SET cursor_key = gen_random_uuid(), last_plain_cursor = (
    -- With room for what is stored while the last release goes on serving.
    SELECT CASE WHEN is_called THEN last_value + 1000000 ELSE 0 END FROM memory_api.memories_number_seq);
