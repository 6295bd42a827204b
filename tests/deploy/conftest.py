"""Stand-ins for a stack's resources: TLS servers, a master user as RDS makes one, and moto."""

import json
import os
import pwd
import subprocess
import uuid
from contextlib import closing
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import boto3
import psycopg
import pytest
import trustme
from botocore.loaders import JSONFileLoader
from moto.server import ThreadedMotoServer

from memory_api.admin import run_to_end
from memory_api.db.connection import Database
from memory_api_cli.local import servers
from memory_api_cli.local.stack import RELAYER_TABLES
from tests.deploy.deployment import Deployment
from tests.deploy.tools import ROOT, SAM_PYTHON, make
from tests.support.databases import COPYING


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    ca = trustme.CA()
    path = tmp_path_factory.mktemp("ca") / "ca.pem"
    ca.cert_pem.write_to_path(path)
    return SimpleNamespace(path=path, localhost=ca.issue_cert("localhost"))


def with_certificate(folder, authority):
    authority.localhost.private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    (folder / "server.pem").chmod(0o600)
    if os.geteuid() == 0:
        os.chown(folder / "server.pem", pwd.getpwnam("nobody").pw_uid, -1)
    return folder


@pytest.fixture(scope="session")
def tls_postgres(tmp_path_factory, authority):
    folder = with_certificate(tmp_path_factory.mktemp("tls-pg"), authority)
    options = ["fsync=off", "ssl=on", "ssl_cert_file=../server.pem", "ssl_key_file=../server.pem"]
    with servers.postgres_server(folder, "pw", options=[*options, "log_statement=ddl"]) as server:
        yield SimpleNamespace(url=server.url, port=server.port, log=folder / "server.log")


@pytest.fixture(scope="session")
def tls_redis(tmp_path_factory, authority):
    folder = with_certificate(tmp_path_factory.mktemp("tls-redis"), authority)
    port = servers.free_port()
    files = [f"tls-{kind}-file server.pem" for kind in ("cert", "key")]
    options = [f"tls-port {port}", "tls-auth-clients no", *files]
    with servers.redis_server(folder, "cache-pw", options=options) as server:
        yield SimpleNamespace(url=server.url, tls_url=f"rediss://localhost:{port}")


@pytest.fixture
def redis_server(tls_redis):
    return tls_redis


@pytest.fixture(scope="session")
def master_url(tls_postgres):
    """A master user who is no superuser and does not own the relayer's tables, and two templates:
    the relayer's database, and the same attached."""
    base = tls_postgres.url.rpartition("/")[0]
    master = f"postgresql://master:p%40ss%2Fw%3Ard%25@localhost:{tls_postgres.port}"
    with psycopg.connect(tls_postgres.url, autocommit=True) as superuser:
        superuser.execute("CREATE ROLE relayer")
        superuser.execute(
            "CREATE ROLE master LOGIN CREATEROLE PASSWORD 'p@ss/w:rd%' IN ROLE relayer"
        )
        superuser.execute("CREATE DATABASE relayers OWNER master")
        with psycopg.connect(f"{base}/relayers", autocommit=True) as db:
            db.execute("REVOKE ALL ON SCHEMA public FROM PUBLIC")
            db.execute("GRANT ALL ON SCHEMA public TO relayer; SET ROLE relayer")
            db.execute(RELAYER_TABLES.read_bytes())
        superuser.execute("CREATE DATABASE attached OWNER master TEMPLATE relayers")
    with closing(Database(lambda: f"{master}/attached")) as database:
        run_to_end(database, "attach")
    return master


@pytest.fixture
def database_url(tls_postgres, master_url, request):
    name = f"t{uuid.uuid4().hex[:12]}"
    template = "relayers" if "new_stack" in request.fixturenames else "attached"
    with psycopg.connect(tls_postgres.url, autocommit=True) as superuser:
        superuser.execute(f"CREATE DATABASE {name} OWNER master TEMPLATE {template} {COPYING}")
        superuser.execute(f"REVOKE ALL ON DATABASE {name} FROM PUBLIC")
        yield f"{master_url}/{name}"
        superuser.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(scope="module")
def aws():
    """moto as a server, which other processes can reach too."""
    server = ThreadedMotoServer(servers.HOST, 0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        for name in ("AWS_ENDPOINT_URL", "SECRETS_MANAGER_URL"):
            patch.setenv(name, "http://{}:{}".format(*server.get_host_and_port()))
        # Each new session would parse the same descriptions of AWS's services.
        patch.setattr(JSONFileLoader, "load_file", staticmethod(cache(JSONFileLoader().load_file)))
        yield boto3.Session()
    server.stop()
    server._server.server_close()


@pytest.fixture
def resources(aws, service, authority, tls_redis, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.path))
    return Deployment(service, aws.client("secretsmanager"), authority.path, tls_redis.tls_url)


@pytest.fixture
def new_stack(resources):
    """A stack whose migration has not run."""
    return resources


@pytest.fixture
def stack(resources):
    """A deployed stack, attached to its relayer."""
    resources.operate("provision")
    return resources


@pytest.fixture(scope="session")
def transformed():
    make("sam")
    script = Path(__file__).with_name("transform.py")
    return json.loads(subprocess.check_output([SAM_PYTHON, script, ROOT]))
