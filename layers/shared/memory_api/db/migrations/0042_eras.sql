-- An era is a stretch of an owner's feed that was written on one server. A cursor names its era.
-- Every owner starts in the first era. What came before it is era 0.
ALTER TABLE memory_api.state ADD first_era bigint, ADD first_server text, ADD first_era_began_at timestamptz;

-- It has no effect, since row security is off. It marks the end of a restore: see db/routines/restores.sql.
CREATE POLICY restored ON memory_api.state USING (true);
ALTER TABLE memory_api.owners ADD era bigint, ADD era_server text;

-- How far each earlier era had got, in the history that this database continues.
CREATE TABLE memory_api.past_eras (
    owner_id bigint NOT NULL,
    era bigint NOT NULL,
    last_stamp timestamptz NOT NULL,
    PRIMARY KEY (owner_id, era)
);
