"""Starts a production server's parts in order, and stops them in reverse."""

import gc
import json
import multiprocessing
import os
import signal
import threading
from contextlib import ExitStack, closing
from multiprocessing.process import BaseProcess

import uvicorn
from uvicorn.supervisors import Multiprocess

from memory_api import process, telemetry
from memory_api.config.settings import settings
from memory_api.db.connection import Database
from memory_api.limits import limiter
from memory_api_cli.server import databases, listening, model_files, prometheus, readiness
from memory_api_cli.server.gateway import Gateway
from memory_api_cli.server.schedule import scheduled_work

# A worker is a new process, and is told these through its environment.
_FOR_WORKERS = "MEMORY_API_WORKER"


class _Workers(Multiprocess):
    def terminate_all(self) -> None:
        # Otherwise the port would go on taking connections that no one will answer.
        for listener in self.sockets:
            listener.close()
        super().terminate_all()


def run(host: str, port: int, metrics: tuple[str, int], workers: int, connections: int) -> None:
    """Until SIGTERM or SIGINT."""
    with ExitStack() as running:
        listener = running.enter_context(listening.listen(host, port))
        port = listener.getsockname()[1]
        if readiness.is_loopback(host) and not settings().public_url:
            _set("PUBLIC_URL", f"http://{f'[{host}]' if ':' in host else host}:{port}")
        urls = _prepared_roles()
        # Code that is given no role of its own then gets the one with the fewest rights.
        _set("DATABASE_URL", urls["reader"])
        os.environ[_FOR_WORKERS] = json.dumps([urls, connections])

        metrics_port = running.enter_context(prometheus.exposed(*metrics))
        maintenance = running.enter_context(closing(Database(lambda: urls["maintenance"])))
        running.enter_context(scheduled_work(maintenance))
        fields = {"host": host, "port": port, "metrics_port": metrics_port, "workers": workers}
        telemetry.log("serving", fields)
        config = listening.config(f"{__name__}:worker", factory=True, workers=workers)
        if workers > 1:
            _Workers(config, sockets=[listener]).run()
        else:
            # uvicorn raises the signal again when it has stopped, which would skip our own ending.
            server = uvicorn.Server(config)
            for each in (signal.SIGINT, signal.SIGTERM):
                signal.signal(each, server.handle_exit)
            server.run([listener])


def worker() -> Gateway:
    prometheus.record_in_worker()
    if parent := multiprocessing.parent_process():
        threading.Thread(target=_stop_after, args=(parent,), daemon=True).start()
    urls, connections = json.loads(os.environ[_FOR_WORKERS])
    gateway = Gateway(databases.for_requests(urls, connections), urls["maintenance"])
    # What is loaded lives as long as the process, so looking for garbage there is wasted time.
    gc.freeze()
    return gateway


def _stop_after(parent: BaseProcess) -> None:
    """A worker that outlived its parent would serve on, with no scheduled work or metrics."""
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)


def _prepared_roles() -> dict[str, str]:
    readiness.refuse_unsafe_settings()
    url = settings().database_url or ""
    with closing(Database(lambda: url)) as database:
        readiness.refuse_unready_stores(database)
    model_files.use_folder()
    limiter.mark_the_cache()
    return databases.role_urls(url)


def _set(setting: str, value: str) -> None:
    os.environ[setting] = value
    process.start_afresh()
