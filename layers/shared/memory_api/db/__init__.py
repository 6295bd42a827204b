"""PostgreSQL and Redis: connections and migrations."""
