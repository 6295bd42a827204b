"""What an operator can ask of a database. The command and the admin function both run these.

Long work is done in steps, each of which fits a Lambda invocation and says how to go on.
"""

import importlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import psycopg

from memory_api.admin.step import OperatorError, Step
from memory_api.config.settings import SettingsError
from memory_api.db.connection import Database
from memory_api.db.locks import LockHeld
from memory_api.db.migrate import MigrationError
from memory_api.errors import BadRequest, Conflict, NotFound, Unavailable

# Each module's operations. A module is loaded only when one is run, since some are slow to import.
_MODULES = {
    "attach": ("attach", "detach"),
    "attach_plan": ("plan_attach",),
    "check": ("check",),
    "clients": ("list_clients", "verify_client", "remove_client"),
    "database": ("migrate", "resync"),
    "deployment": ("provision", "protect", "rotate"),
    "keys": ("create_key", "list_keys", "revoke_key", "replace_key", "set_budgets"),
    "people": ("list_people", "invite_person", "set_disabled"),
    "sweep": ("sweep",),
    "teams": ("create_team", "list_teams", "set_member", "remove_member"),
    "verify": ("verify",),
    "webhooks": ("add_webhook", "list_webhooks", "remove_webhook"),
}
OPERATIONS = {name: f"{__name__}.{module}" for module, names in _MODULES.items() for name in names}
_NO_SUCH_OBJECT = ("3F000", "42P01", "42883")


def run_step(database: Database, name: str, arguments: Mapping[str, Any]) -> Step:
    if name not in OPERATIONS:
        raise OperatorError(f"There is no operation {name!r}. Is the stack an older version?")
    operation: Callable[..., Step] = getattr(importlib.import_module(OPERATIONS[name]), name)
    with explained():
        return operation(database, **arguments)


def run_to_end(
    database: Database, name: str, arguments: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    step = run_step(database, name, arguments or {})
    while step.resume is not None:
        step = run_step(database, name, step.resume)
    return step.result


@contextmanager
def explained() -> Iterator[None]:
    """Turns each failure that an operator can put right into an `OperatorError`."""
    try:
        yield
    except psycopg.Error as error:
        raise OperatorError(_of_postgres(error)) from None
    except (LockHeld, MigrationError, SettingsError) as error:
        raise OperatorError(str(error)) from None
    except (BadRequest, Conflict, NotFound) as error:
        raise OperatorError(f"{error.message}.") from None
    except Unavailable as error:
        raise OperatorError(f"A service is out of reach: {error.reason}") from None


def _of_postgres(error: psycopg.Error) -> str:
    if isinstance(error, psycopg.ProgrammingError) and error.sqlstate is None:
        # The driver's message would quote the URL, password and all.
        return "The database URL is not valid. It looks like postgresql://user:password@host/name."
    message = error.diag.message_primary or str(error)
    if error.sqlstate in _NO_SUCH_OBJECT and "memory_api" in message:
        return "The database's schema is missing or out of date. Run `memory-api migrate` first."
    return f"PostgreSQL: {message}"
