"""Databases as the tests start from them."""

import hashlib
import hmac
import subprocess
from base64 import b64encode
from contextlib import closing

import psycopg

from memory_api.admin import run_to_end
from memory_api.db.connection import Database
from memory_api_cli.local import servers
from memory_api_cli.local.stack import RELAYER_TABLES

# Quicker than the default, which writes every page to the log.
COPYING = "STRATEGY FILE_COPY"
_CATALOGS = """
    SELECT string_agg(oid::regclass::text, ', ') FROM pg_class
    WHERE relkind = 'r' AND NOT relisshared AND relnamespace = 'pg_catalog'::regnamespace
"""


def postgres_tool(name, *arguments):
    subprocess.run([servers.postgres_folder() / name, *arguments], check=True)


def make_logins_cheap(url):
    """Stores the superuser's password with one round of hashing, in place of 4,096."""
    with psycopg.connect(url) as db:
        key = hashlib.pbkdf2_hmac("sha256", db.info.password.encode(), b"salt", 1)
        client, server = (
            hmac.digest(key, name, "sha256") for name in (b"Client Key", b"Server Key")
        )
        parts = (
            b64encode(part).decode() for part in (b"salt", hashlib.sha256(client).digest(), server)
        )
        db.execute("ALTER ROLE postgres PASSWORD 'SCRAM-SHA-256$1:{}${}:{}'".format(*parts))


def pack_catalogs(url):
    """Leaves a hundred fewer files for each test to copy."""
    with psycopg.connect(url, autocommit=True) as db:
        db.execute(f"VACUUM FULL {db.execute(_CATALOGS).fetchone()[0]}")


def attach_a_relayer(url):
    with closing(Database(lambda: url)) as database:
        with database.connection(60) as connection:
            connection.execute(RELAYER_TABLES.read_bytes())
        run_to_end(database, "attach")
