-- Someone who can hold keys, roles and connections. Their address is also that of their own memories.
CREATE TABLE memory_api.people (
    address text PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT now()
);

-- An operator names a new person by giving them a key or a role. The argument is the column that names them.
CREATE FUNCTION memory_api.enrol_person() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    INSERT INTO memory_api.people VALUES (to_jsonb(NEW) ->> TG_ARGV[0]) ON CONFLICT DO NOTHING;
    RETURN NEW;
END $$;
CREATE TRIGGER enrol_person BEFORE INSERT ON memory_api.api_keys
FOR EACH ROW EXECUTE FUNCTION memory_api.enrol_person('owner');
CREATE TRIGGER enrol_person BEFORE INSERT ON memory_api.team_members
FOR EACH ROW EXECUTE FUNCTION memory_api.enrol_person('member');

INSERT INTO memory_api.people SELECT address, coalesce(min(created_at), now()) FROM (
    SELECT owner, created_at FROM memory_api.api_keys UNION ALL SELECT member, NULL FROM memory_api.team_members
) AS named (address, created_at) GROUP BY address;
ALTER TABLE memory_api.api_keys ADD FOREIGN KEY (owner) REFERENCES memory_api.people;
ALTER TABLE memory_api.team_members ADD FOREIGN KEY (member) REFERENCES memory_api.people;

-- A grant is a person's. If they approved it with a key, it has that key's limits and ends with it.
ALTER TABLE memory_api.oauth_grants ADD person text REFERENCES memory_api.people, ALTER key_id DROP NOT NULL;
UPDATE memory_api.oauth_grants SET person = (SELECT owner FROM memory_api.api_keys WHERE id = key_id);
ALTER TABLE memory_api.oauth_grants ALTER person SET NOT NULL;
CREATE INDEX oauth_grants_by_person ON memory_api.oauth_grants (person);

CREATE FUNCTION memory_api.take_person_from_key() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    NEW.person := (SELECT owner FROM memory_api.api_keys WHERE id = NEW.key_id);
    RETURN NEW;
END $$;
CREATE TRIGGER take_person_from_key BEFORE INSERT OR UPDATE OF key_id ON memory_api.oauth_grants
FOR EACH ROW WHEN (NEW.key_id IS NOT NULL) EXECUTE FUNCTION memory_api.take_person_from_key();
