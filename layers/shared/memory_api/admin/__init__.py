"""What an operator can ask of a database. The command and the admin function both run these.

Long work is done in steps, each of which fits a Lambda invocation and says how to go on.
"""

import importlib
from collections.abc import Callable, Mapping
from typing import Any

import psycopg

from memory_api.admin.step import OperatorError, Step
from memory_api.db.connection import Database
from memory_api.db.locks import LockHeld
from memory_api.db.migrate import MigrationError
from memory_api.errors import Unavailable

# Loaded by name, so that one operation does not pay for the others' imports.
OPERATIONS = {
    "migrate": "memory_api.admin.database",
    "resync": "memory_api.admin.database",
    "provision": "memory_api.admin.deployment",
    "protect": "memory_api.admin.deployment",
    "rotate": "memory_api.admin.deployment",
    "check": "memory_api.admin.check",
    "attach": "memory_api.admin.attach",
    "plan_attach": "memory_api.admin.attach_plan",
    "detach": "memory_api.admin.attach",
    "verify": "memory_api.admin.verify",
    "sweep": "memory_api.admin.sweep",
    "create_key": "memory_api.admin.keys",
    "list_keys": "memory_api.admin.keys",
    "revoke_key": "memory_api.admin.keys",
    "replace_key": "memory_api.admin.keys",
    "set_budgets": "memory_api.admin.keys",
    "create_team": "memory_api.admin.teams",
    "list_teams": "memory_api.admin.teams",
    "set_member": "memory_api.admin.teams",
    "remove_member": "memory_api.admin.teams",
    "list_people": "memory_api.admin.people",
    "invite_person": "memory_api.admin.people",
    "set_disabled": "memory_api.admin.people",
    "add_webhook": "memory_api.admin.webhooks",
    "list_webhooks": "memory_api.admin.webhooks",
    "remove_webhook": "memory_api.admin.webhooks",
    "list_clients": "memory_api.admin.clients",
    "verify_client": "memory_api.admin.clients",
    "remove_client": "memory_api.admin.clients",
}
_NO_SUCH_OBJECT = ("3F000", "42P01", "42883")


def run_step(database: Database, name: str, arguments: Mapping[str, Any]) -> Step:
    if name not in OPERATIONS:
        raise OperatorError(f"There is no operation {name!r}. Is the stack an older version?")
    operation: Callable[..., Step] = getattr(importlib.import_module(OPERATIONS[name]), name)
    try:
        return operation(database, **arguments)
    except psycopg.Error as error:
        raise OperatorError(explained(error)) from None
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


def explained(error: psycopg.Error) -> str:
    if isinstance(error, psycopg.ProgrammingError) and error.sqlstate is None:
        # The driver's message would quote the URL, password and all.
        return "The database URL is not valid. It looks like postgresql://user:password@host/name."
    message = error.diag.message_primary or str(error)
    if error.sqlstate in _NO_SUCH_OBJECT and "memory_api" in message:
        return "The database's schema is missing or out of date. Run `memory-api migrate` first."
    return f"PostgreSQL: {message}"
