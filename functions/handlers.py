"""Where Lambda finds each function: `functions.handlers.NAME` is the handler in NAME/app.py."""

from concurrent.futures import ThreadPoolExecutor, wait
from importlib import import_module

from functions.loading import loading_less
from memory_api.config.settings import settings

_NEARLY_ALWAYS_QUERY = {"memories", "namespaces", "data_plane", "mcp_server", "console"}
# Past this, a store is in trouble. The first request tries again, and can report that.
LOGIN_SECONDS = 0.3
# A new session's first routine is slow. This one reads a feed that no one has.
_WARM_UP = "SELECT routines.memories_page('', 'epoch', NULL, NULL, 1, NULL, NULL, NULL)"


def __getattr__(name: str) -> object:
    if name.startswith("_"):
        raise AttributeError(name)
    # Logging in waits for the network while the rest loads.
    meanwhile = ThreadPoolExecutor(1)
    with loading_less(has_mcp=name == "mcp_server"):
        # The admin function must start with bad settings too, to tell CloudFormation of them.
        for arn in [] if name == "admin" else _login_secrets():
            from memory_api.config import secrets_manager

            meanwhile.submit(secrets_manager.read, arn)
        if name in _NEARLY_ALWAYS_QUERY:
            from memory_api.db.connection import database

            meanwhile.submit(database().read, _WARM_UP, waits_for_room=False)
            from memory_api.db import redis_store

            meanwhile.submit(redis_store.command, "PING")
        handler = import_module(f"functions.{name}.app").handler
    wait([meanwhile.submit(lambda: None)], LOGIN_SECONDS)
    meanwhile.shutdown(wait=False)
    return handler


def _login_secrets() -> list[str]:
    return list(filter(None, (settings().database_secret_arn, settings().redis_secret_arn)))
