"""Databases as the tests start from them."""

import subprocess
from contextlib import closing

from memory_api.admin import run_to_end
from memory_api.db.connection import Database
from memory_api_cli.local import servers
from memory_api_cli.local.stack import RELAYER_TABLES


def postgres_tool(name, *arguments):
    subprocess.run([servers.postgres_folder() / name, *arguments], check=True)


def attach_a_relayer(url):
    with closing(Database(lambda: url)) as database:
        with database.connection(60) as connection:
            connection.execute(RELAYER_TABLES.read_bytes())
        run_to_end(database, "attach")
