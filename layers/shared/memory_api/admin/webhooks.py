"""Webhooks of any owner, such as one on Walrus, who has no API key."""

import msgspec

from memory_api.admin.step import STATEMENT_SECONDS, OperatorError, Step
from memory_api.auth.audit import by_the_operator
from memory_api.db.connection import Database
from memory_api.push import endpoints


def add_webhook(database: Database, owner: str, url: str) -> Step:
    with database.connection(STATEMENT_SECONDS) as connection, connection.transaction():
        checked = endpoints.checked_url(url)
        made = endpoints.add(connection, by_the_operator(), owner, checked, None)
    return Step(msgspec.to_builtins(made))


def list_webhooks(database: Database, owner: str | None = None) -> Step:
    with database.connection(STATEMENT_SECONDS) as connection, connection.transaction():
        return Step({"webhooks": msgspec.to_builtins(endpoints.listed(connection, owner))})


def remove_webhook(database: Database, webhook_id: str) -> Step:
    if not webhook_id.isascii():
        raise OperatorError("That is not a webhook's id. `memory-api webhooks list` shows them.")
    with database.connection(STATEMENT_SECONDS) as connection, connection.transaction():
        endpoints.remove(connection, by_the_operator(), webhook_id.strip().lower(), None)
    return Step()
