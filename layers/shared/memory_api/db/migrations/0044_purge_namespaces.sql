-- Whether a relayer's memory has been in it. Null if it has not changed since before this column.
ALTER TABLE memory_api.namespaces ADD from_relayer boolean;

-- The newest emptied namespace that retention has purged.
ALTER TABLE memory_api.owners ADD namespaces_purged_through timestamptz NOT NULL DEFAULT 'epoch';
