"""Private PostgreSQL and Redis servers, which stop when their parent does."""

import os
import pwd
import shutil
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg
import redis
import tenacity

HOST = "127.0.0.1"
START_SECONDS = 60

# The shell starts a background watcher, and then becomes the server. The watcher waits for our end
# of the pipe to close, which happens even if we are killed, and then tells the server to stop.
_GUARDED = 'exec 9<&0; (read _ <&9; kill -INT $$) 2>/dev/null & exec "$@"'
_NOT_READY = (psycopg.OperationalError, redis.RedisError)
_POSTGRES_FOLDERS = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgresql*/bin",
    "usr/local/opt/postgresql*/bin",
)
_HOW_TO_INSTALL = (
    "Install PostgreSQL 15 or later and Redis 7 or later:\n"
    "  Debian, Ubuntu:  sudo apt-get install postgresql redis-server\n"
    "  macOS:           brew install postgresql@17 redis"
)


class ServerError(Exception):
    pass


@dataclass(frozen=True)
class Server:
    url: str
    port: int
    process: subprocess.Popen[bytes]


def postgres_folder() -> Path:
    """Where `initdb` and `postgres` are. Distributions keep them off the PATH."""
    if on_path := shutil.which("initdb"):
        return Path(on_path).resolve().parent
    found = [path for glob in _POSTGRES_FOLDERS for path in Path("/").glob(f"{glob}/initdb")]
    if not found:
        raise ServerError(f"The PostgreSQL server is not installed. {_HOW_TO_INSTALL}")
    return max(found).parent


def redis_program() -> str:
    program = shutil.which("redis-server") or shutil.which("valkey-server")
    if program is None:
        raise ServerError(f"The Redis server is not installed. {_HOW_TO_INSTALL}")
    return program


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def postgres_server(
    folder: Path, password: str, *, port: int = 0, options: Sequence[str] = ()
) -> Iterator[Server]:
    programs = postgres_folder()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    launcher, inside, user = _unprivileged(folder)
    data = f"{inside}/data"
    if not (folder / "data").exists():
        _create_cluster(folder, password, [*launcher, str(programs / "initdb")], inside, user)

    port = port or free_port()
    url = f"postgresql://postgres:{password}@{HOST}:{port}/postgres"
    options = (f"listen_addresses={HOST}", "unix_socket_directories=", f"port={port}", *options)
    command = [*launcher, str(programs / "postgres"), "-D", data, *(f"--{o}" for o in options)]
    with _running(command, folder, lambda: psycopg.connect(url).close(), **user) as process:
        yield Server(url, port, process)


@contextmanager
def redis_server(
    folder: Path, password: str, *, port: int = 0, options: Sequence[str] = ()
) -> Iterator[Server]:
    program = redis_program()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    port = port or free_port()
    url = f"redis://:{password}@{HOST}:{port}"
    lines = [f"bind {HOST}", f"port {port}", f"requirepass {password}", *options]
    (folder / "redis.conf").write_text("\n".join(lines))

    def ping() -> None:
        with redis.Redis.from_url(url) as client:
            client.ping()

    with _running([program, "./redis.conf"], folder, ping) as process:
        yield Server(url, port, process)


def _unprivileged(folder: Path) -> tuple[list[str], str, dict[str, Any]]:
    """How to start PostgreSQL in `folder`: a command prefix, the folder's name, and a user."""
    if os.geteuid() != 0:
        return [], str(folder.resolve()), {}
    # PostgreSQL refuses to run as root, and another user may be unable to walk down to the folder
    # (in a private home folder, say). An open descriptor reaches it without that walk.
    nobody = pwd.getpwnam("nobody")
    os.chown(folder, nobody.pw_uid, nobody.pw_gid)
    user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
    if sys.platform != "linux":
        return [], str(folder.resolve()), user
    return ["sh", "-c", 'exec 8<.; cd /; exec "$@"', "sh"], "/proc/self/fd/8", user


def _create_cluster(
    folder: Path, password: str, initdb: list[str], inside: str, user: dict[str, Any]
) -> None:
    # Built under another name, so that an interrupted start leaves no half-made cluster.
    shutil.rmtree(folder / "new", ignore_errors=True)
    (folder / "password").write_text(password)
    (folder / "password").chmod(0o644)
    flags = ["--username=postgres", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C"]
    result = subprocess.run(
        [*initdb, *flags, "--no-sync", f"--pwfile={inside}/password", f"{inside}/new"],
        cwd=folder,
        capture_output=True,
        text=True,
        check=False,
        **user,
    )
    (folder / "password").unlink()
    if result.returncode != 0:
        raise ServerError(f"initdb failed:\n{result.stderr}")
    (folder / "new").rename(folder / "data")


@contextmanager
def _running(
    command: list[str], folder: Path, probe: Callable[[], None], **user: Any
) -> Iterator[subprocess.Popen[bytes]]:
    log = folder / "server.log"
    with (
        log.open("wb") as output,
        # Leaving this block closes the pipe and waits for the server to end.
        subprocess.Popen(
            ["sh", "-c", _GUARDED, "sh", *command],
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
            **user,
        ) as process,
    ):
        try:
            tenacity.Retrying(
                retry=tenacity.retry_if_exception_type(_NOT_READY)
                & tenacity.retry_if_exception(lambda _: process.poll() is None),
                stop=tenacity.stop_after_delay(START_SECONDS),
                wait=tenacity.wait_fixed(0.05),
                reraise=True,
            )(probe)
        except _NOT_READY:
            raise ServerError(f"A server did not start. {log} says:\n{log.read_text()}") from None
        yield process
