"""What an operator can ask of a database. The command and the admin function both run these.

Long work is done in steps, each of which fits a Lambda invocation and says how to go on.
"""

import importlib
from collections.abc import Callable, Mapping
from typing import Any

import psycopg

from memory_api.db.connection import Database
from memory_api.db.locks import LockHeld
from memory_api.db.migrate import MigrationError
from memory_api.errors import Unavailable
from memory_api.operations.step import OperatorError, Step

# Loaded by name, so that one operation does not pay for the others' imports.
OPERATIONS = {
    "migrate": "memory_api.operations.database",
    "resync": "memory_api.operations.database",
    "provision": "memory_api.operations.deployment",
    "rotate": "memory_api.operations.deployment",
    "check": "memory_api.operations.check",
    "attach": "memory_api.operations.attach",
    "detach": "memory_api.operations.attach",
    "verify": "memory_api.operations.verify",
    "sweep": "memory_api.operations.sweep",
    "create_key": "memory_api.operations.keys",
    "list_keys": "memory_api.operations.keys",
    "revoke_key": "memory_api.operations.keys",
    "create_team": "memory_api.operations.teams",
    "list_teams": "memory_api.operations.teams",
    "set_member": "memory_api.operations.teams",
    "remove_member": "memory_api.operations.teams",
    "list_clients": "memory_api.operations.clients",
    "verify_client": "memory_api.operations.clients",
    "remove_client": "memory_api.operations.clients",
}
_NO_SUCH_OBJECT = ("3F000", "42P01", "42883")


def run_step(database: Database, name: str, arguments: Mapping[str, Any]) -> Step:
    if name not in OPERATIONS:
        raise OperatorError(f"There is no operation {name!r}. Is the stack an older version?")
    operation: Callable[..., Step] = getattr(importlib.import_module(OPERATIONS[name]), name)
    try:
        return operation(database, **arguments)
    except psycopg.Error as error:
        raise OperatorError(_explained(error)) from None
    except (LockHeld, MigrationError) as error:
        raise OperatorError(str(error)) from None
    except Unavailable as error:
        raise OperatorError(f"A service is out of reach: {error.reason}") from None


def run_to_end(
    database: Database, name: str, arguments: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    step = run_step(database, name, arguments or {})
    while step.resume is not None:
        step = run_step(database, name, step.resume)
    return step.result


def _explained(error: psycopg.Error) -> str:
    if isinstance(error, psycopg.ProgrammingError) and error.sqlstate is None:
        # The driver's message would quote the URL, password and all.
        return "The database URL is not valid. It looks like postgresql://user:password@host/name."
    message = error.diag.message_primary or str(error)
    if error.sqlstate in _NO_SUCH_OBJECT and "memory_api" in message:
        return "The database's schema is missing or out of date. Run `memory-api migrate` first."
    return f"PostgreSQL: {message}"
