"""Writes docs/schema.sql (`make schema`): the tables as all of the migrations leave them."""

import re
import subprocess
import tempfile
from pathlib import Path

from memory_api.db.connection import connect
from memory_api.db.migrate import migrate
from memory_api_cli.local import servers

FILE = Path(__file__).parents[1] / "docs/schema.sql"
HEADING = """\
-- Today's tables, written by `make schema`. The migrations say what each is for, and each package's
-- routines/ has its functions.
"""
# What differs between versions of pg_dump, or is in a package's routines/.
_LEFT_OUT = re.compile(
    r"^(--|SET |SELECT pg_catalog|\\).*\n|^CREATE FUNCTION (?s:.*?)\$\$;\n", re.MULTILINE
)


def schema_of(url: str) -> str:
    options = ["--schema-only", "--no-owner", "--no-privileges", "--schema=memory_api"]
    command = [str(servers.postgres_folder() / "pg_dump"), *options, url]
    dumped = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return re.sub(r"\n{3,}", "\n\n", HEADING + _LEFT_OUT.sub("", dumped)).rstrip() + "\n"


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        servers.postgres_server(Path(folder), "schema") as server,
    ):
        with connect(server.url) as connection:
            migrate(connection)
        FILE.write_text(schema_of(server.url))
