-- The schemas of routines. Maintenance notes which of them is serving.
CREATE TABLE memory_api.releases (
    name text PRIMARY KEY,
    installed_at timestamptz NOT NULL,
    served_at timestamptz
);
