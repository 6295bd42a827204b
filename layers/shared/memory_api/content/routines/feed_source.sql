-- Agents' live memories, as the feed sees them.
CREATE OR REPLACE FUNCTION memory_api.agent_rows() RETURNS SETOF memory_api.source_row
LANGUAGE sql STABLE AS 'SELECT (NULL::memory_api.source_row).* WHERE false';
