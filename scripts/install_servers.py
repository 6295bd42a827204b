"""Installs PostgreSQL and Redis if they are missing."""

import system_packages

from memory_api_cli.local import servers

for find, debian, homebrew in (
    (servers.postgres_folder, "postgresql", "postgresql@17"),
    (servers.redis_program, "redis-server", "redis"),
):
    try:
        find()
    except servers.ServerError:
        system_packages.install([debian], [homebrew])
