-- An era is a stretch of an owner's feed that was written on one server. A cursor names its era.
-- Every owner starts in the first era, as do the cursors from before there were eras.
ALTER TABLE memory_api.state ADD first_era bigint, ADD first_server text;
ALTER TABLE memory_api.owners ADD era bigint, ADD era_server text;

-- How far each earlier era had got, in the history that this database continues.
CREATE TABLE memory_api.past_eras (
    owner_id bigint NOT NULL,
    era bigint NOT NULL,
    last_stamp timestamptz NOT NULL,
    PRIMARY KEY (owner_id, era)
);
