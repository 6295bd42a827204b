"""Servers that a test may kill, and each fault as a block during which it lasts."""

import os
import signal
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import psutil
import psycopg
import pytest
import redis
from starlette.responses import Response

from memory_api_cli.local import servers
from tests.support.command import eventually
from tests.support.databases import attach_a_relayer, postgres_tool


class Mortal:
    """A real server that comes back on the same port, with whatever it had on disk."""

    def __init__(self, launch):
        self._launch, self._running, self.port = launch, ExitStack(), 0
        self.start()

    def start(self):
        server = self._running.enter_context(self._launch(port=self.port))
        self.url, self.port, self.pid = server.url, server.port, server.process.pid

    def stop(self):
        self._running.close()

    def processes(self):
        parent = psutil.Process(self.pid)
        return [parent, *parent.children(recursive=True)]

    @contextmanager
    def killed(self):
        # Stopped first, so that it starts no child that would outlive it.
        psutil.Process(self.pid).suspend()
        processes = self._signal(signal.SIGKILL)
        self.stop()
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                while process.status() != psutil.STATUS_ZOMBIE:
                    pass
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def stalled(self):
        self._signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._signal(signal.SIGCONT)

    def _signal(self, number):
        processes = self.processes()
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)
        return processes


class MortalPostgres(Mortal):
    """It can also go back in time. Each such method gives a function that takes it back to now,
    at the same address."""

    def __init__(self, folder, options):
        self._folder, self._options, self._copies = folder, ["fsync=off", *options], 0
        self._standbys = ExitStack()
        super().__init__(lambda port: self._server(self._folder, port))

    def close(self):
        self._standbys.close()
        self.stop()

    def standby(self, *, keeps_up=False):
        """Its replication stops now, or only when the primary dies."""
        folder = self._new_folder()
        data = folder / "data"
        postgres_tool("pg_basebackup", "-d", self.url, "-D", data, "-R", "-c", "fast", "--no-sync")
        _give_to_owner_of(self._folder, data)
        standby = self._standbys.enter_context(self._server(folder, 0))
        if not keeps_up:
            with psycopg.connect(standby.url, autocommit=True) as db:
                db.execute("ALTER SYSTEM SET primary_conninfo = ''")
                db.execute("SELECT pg_reload_conf()")
                eventually(lambda: not db.execute("SELECT FROM pg_stat_wal_receiver").rowcount)

        def fail_over(*, restart=True):
            """Without `restart`, the promoted server stays up, at the address that this gives."""
            with psycopg.connect(standby.url, autocommit=True) as db:
                if keeps_up:
                    with psycopg.connect(self.url, autocommit=True) as primary:
                        [(end,)] = primary.execute("SELECT pg_current_wal_flush_lsn()")
                    replayed = "SELECT WHERE pg_last_wal_replay_lsn() >= %s::pg_lsn"
                    eventually(lambda: db.execute(replayed, (end,)).rowcount)
                with self.killed():
                    db.execute("SELECT pg_promote()")
                    if restart:
                        self._standbys.close()
                        self._folder = folder
            return self.url if restart else standby.url

        return fail_over

    def disk_snapshot(self):
        folder = self._new_folder()
        with self.stalled():
            subprocess.run(["cp", "-a", self._folder / "data", folder], check=True)

        def restore():
            with self.killed():
                self._folder = folder

        return restore

    def dump(self):
        file = self._new_folder() / "dump"
        postgres_tool("pg_dump", "-Fc", "-f", file, self.url)
        return lambda: postgres_tool("pg_restore", "--clean", "-d", self.url, file)

    def _server(self, folder, port):
        return servers.postgres_server(folder, "pw", port=port, options=self._options)

    def _new_folder(self):
        self._copies += 1
        folder = self._folder.with_name(f"copy {self._copies}")
        folder.mkdir()
        return folder


def _give_to_owner_of(model, folder):
    owner = model.stat()
    for path in (folder, *folder.rglob("*")):
        os.chown(path, owner.st_uid, owner.st_gid)


@contextmanager
def mortal_postgres(folder, *options):
    """With a relayer attached. A kill loses the log that the server has yet to write out."""
    server = MortalPostgres(folder, options)
    try:
        attach_a_relayer(server.url)
        yield server
    finally:
        server.close()


@contextmanager
def unreachable(proxy):
    """Packets vanish, and the connections that were open never work again."""
    proxy.stall()
    try:
        yield
    finally:
        proxy.resume()


@contextmanager
def postgres_out_of_connections(server, proxy):
    with ExitStack() as others:
        proxy.reset_connections()
        for process in server.processes():
            with suppress(psutil.Error):
                if "127.0.0.1(" in " ".join(process.cmdline()):
                    process.terminate()
                    process.wait(10)
        with suppress(psycopg.OperationalError):
            while True:
                last = others.enter_context(psycopg.connect(server.url))
        backend = psutil.Process(last.info.backend_pid)
        yield
    backend.wait(10)


@contextmanager
def postgres_out_of_shared_memory(server, proxy):
    with psycopg.connect(server.url, autocommit=True) as hoarder:
        proxy.reset_connections()
        with pytest.raises(psycopg.errors.OutOfMemory):
            hoarder.execute("SELECT count(pg_advisory_lock(n)) FROM generate_series(1, 1000000) n")
        yield
        hoarder.execute("SELECT pg_advisory_unlock_all()")


@contextmanager
def postgres_tables_locked(server):
    with psycopg.connect(server.url) as migration:
        migration.execute("LOCK memory_api.feed, memory_api.namespaces")
        yield


@contextmanager
def redis_setting(server, name, value):
    with redis.Redis.from_url(server.url) as admin:
        [before] = admin.config_get(name).values()
        admin.config_set(name, value)
        admin.client_kill_filter(_type="normal", skipme=True)
        try:
            yield
        finally:
            admin.config_set(name, before)


@contextmanager
def chain_behaving(chain, tamper=None, delay=0):
    chain.tamper, chain.delay = tamper, delay
    try:
        yield
    finally:
        chain.tamper, chain.delay = None, 0


def throttling(*_):
    return Response("slow down", 429, {"retry-after": "60"})


def garbage(*_):
    return Response(b"<html>\xff\0", 200)


def stale(answer, *_):
    answer["data"]["checkpoint"] = {"timestamp": "2020-01-01T00:00:00Z"}
    return answer


def error_that_looks_like_not_found(answer, *_):
    return {"data": answer["data"] | {"object": None}, "errors": [{"message": "timed out"}]}


def another_account(answer, *_):
    """What a provider's cache would send if it ignored the request's variables."""
    answer["data"]["object"]["asMoveObject"]["contents"]["json"]["id"] = "0x" + "ab" * 32
    return answer
