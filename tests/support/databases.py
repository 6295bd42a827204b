"""Databases as the tests start from them."""

from contextlib import closing

from memory_api.admin import run_to_end
from memory_api.db.connection import Database
from memory_api_cli.local.stack import RELAYER_TABLES


def attach_a_relayer(url):
    with closing(Database(lambda: url)) as database:
        with database.connection(60) as connection:
            connection.execute(RELAYER_TABLES.read_bytes())
        run_to_end(database, "attach")
