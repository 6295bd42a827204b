"""OAuth clients that have registered themselves."""

import json

from memory_api.admin.step import STATEMENT_SECONDS, OperatorError, Step
from memory_api.auth.audit import by_the_operator
from memory_api.db.connection import Database

MOST_LISTED = 500

_LIST = """
    SELECT id, metadata, verified, routines.rfc3339(created_at),
           (SELECT count(*) FROM memory_api.oauth_grants WHERE client_id = clients.id) AS grants
    FROM memory_api.oauth_clients clients
    ORDER BY verified DESC, grants DESC, created_at DESC LIMIT %s
"""
_VERIFY = "UPDATE memory_api.oauth_clients SET verified = %s WHERE id = %s"
_REMOVE = "DELETE FROM memory_api.oauth_clients WHERE id = %s"
_END_GRANTS = """
    SELECT routines.end_grants(
        ARRAY(SELECT id FROM memory_api.oauth_grants WHERE client_id = %s), %s, %s)
"""


def list_clients(database: Database) -> Step:
    with database.connection(STATEMENT_SECONDS) as connection:
        rows = connection.execute(_LIST, (MOST_LISTED,)).fetchall()
    clients = [
        {
            "client_id": client_id,
            "name": json.loads(metadata).get("client_name"),
            "redirect_uris": json.loads(metadata)["redirect_uris"],
            "verified": verified,
            "created_at": created_at,
            "grants": grants,
        }
        for client_id, metadata, verified, created_at, grants in rows
    ]
    return Step({"clients": clients})


def verify_client(database: Database, client_id: str, verified: bool = True) -> Step:
    return _change(database, _VERIFY, verified, client_id)


def remove_client(database: Database, client_id: str) -> Step:
    database.call(_END_GRANTS, client_id, *by_the_operator().arguments())
    return _change(database, _REMOVE, client_id)


def _change(database: Database, statement: str, *params: object) -> Step:
    with database.connection(STATEMENT_SECONDS) as connection:
        if not connection.execute(statement, params).rowcount:
            raise OperatorError("There is no such client. `memory-api clients list` shows them.")
    return Step()
