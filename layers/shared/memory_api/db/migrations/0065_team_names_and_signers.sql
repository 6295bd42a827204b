-- Only the operator's teams need names of their own. If everyone's did, making a team would tell a
-- stranger which names are in use.
ALTER TABLE memory_api.teams ADD is_the_operators boolean NOT NULL DEFAULT true;
DROP INDEX memory_api.teams_by_name;
CREATE UNIQUE INDEX teams_by_name ON memory_api.teams (lower(name)) WHERE is_the_operators;

-- A signer counts only until the last token that we signed with it expires. After a rotation, the old
-- secret could otherwise sign new ones for ever.
ALTER TABLE memory_api.token_signers ADD counts_until timestamptz NOT NULL DEFAULT now() + interval '30 days';
