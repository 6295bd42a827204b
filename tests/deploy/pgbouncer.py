"""The system's PgBouncer, in transaction mode, in front of a test server."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from memory_api_cli.local import servers
from tests.deploy.tools import ROOT

# As on Neon, it asks the server for each role's password. It hands out server connections in turn,
# so that whatever relies on a session fails soon.
SETTINGS = """
[databases]
* = host={host} port={port} auth_user={user}
[pgbouncer]
listen_addr = {host}
listen_port = {listen_port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users.txt
pool_mode = transaction
server_round_robin = 1
server_login_retry = 0
max_client_conn = 500
"""


def program():
    subprocess.run([sys.executable, ROOT / "scripts/install_programs.py", "pgbouncer"], check=True)
    return shutil.which("pgbouncer", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")


@contextmanager
def pgbouncer(folder, superuser_url):
    """Gives its port."""
    server, port = conninfo_to_dict(superuser_url), servers.free_port()
    launcher, inside, user = servers._unprivileged(folder)
    settings = SETTINGS.format(**server, listen_port=port)
    (folder / "pgbouncer.ini").write_text(settings.replace("users.txt", f"{inside}/users.txt"))
    (folder / "users.txt").write_text('"{user}" "{password}"\n'.format(**server))

    def probe():
        psycopg.connect(make_conninfo(superuser_url, port=port, dbname="template1")).close()

    command = [*launcher, program(), f"{inside}/pgbouncer.ini"]
    with servers._running(command, folder, probe, **user) as process:
        try:
            yield port
        finally:
            # A gentler signal would have it wait for its clients.
            process.kill()
