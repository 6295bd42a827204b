"""Issuing, listing and revoking API keys."""

from datetime import UTC, datetime
from typing import get_args

from psycopg.rows import dict_row
from psycopg.types.json import Jsonb

from memory_api.admin.people import refuse_the_disabled
from memory_api.admin.step import STATEMENT_SECONDS, OperatorError, Step
from memory_api.admin.teams import find_team, refuse_a_team
from memory_api.auth import api_keys, opaque_tokens
from memory_api.auth.audit import by_the_operator
from memory_api.auth.scopes import ALLOWS, allowed_by
from memory_api.db.connection import Database
from memory_api.limits.budgets import Policy
from memory_api_common.addresses import random_address

MOST_A_MINUTE = 1_000_000

_LIST = """
    SELECT id, owner, scopes, team, label, budgets,
           routines.rfc3339(created_at) AS created_at,
           routines.rfc3339(expires_at) AS expires_at,
           routines.rfc3339(last_used_at) AS last_used_at,
           CASE WHEN revoked_at IS NOT NULL OR routines.has_revoked_ancestor(parent)
                THEN 'revoked'
                WHEN expires_at <= memory_api.clock() THEN 'expired' ELSE 'active' END AS status
    FROM memory_api.api_keys WHERE owner = coalesce(%s, owner) ORDER BY api_keys.created_at
"""
_REPLACE = "SELECT routines.replace_key(%s, %s, %s, %s, %s)"
_REVOKE = "SELECT routines.revoke_key(%s, %s, %s)"
_SET_BUDGETS = "UPDATE memory_api.api_keys SET budgets = %s WHERE id = %s RETURNING owner"
_NO_SUCH_KEY = "There is no key with that id. `memory-api keys list` shows them."


def create_key(
    database: Database,
    scopes: list[str],
    owner: str | None = None,
    team: str | None = None,
    label: str = "",
    expires_at: str | None = None,
) -> Step:
    granted = list(dict.fromkeys(scope.strip().lower() for scope in scopes))
    if unknown := [scope for scope in granted if scope not in ALLOWS]:
        raise OperatorError(f"There is no scope {unknown[0]!r}. The scopes: {', '.join(ALLOWS)}")
    expiry = datetime.fromisoformat(expires_at) if expires_at else None
    if expiry and expiry <= datetime.now(UTC):
        raise OperatorError("The expiry is in the past.")
    if team and not owner:
        raise OperatorError("A team's key needs --owner: the member whose role it acts with.")

    key = api_keys.new_key()
    owner = owner or random_address()
    with database.connection(STATEMENT_SECONDS) as connection, connection.transaction():
        refuse_a_team(connection, owner)
        refuse_the_disabled(connection, owner)
        team = team and find_team(connection, team)
        api_keys.store(
            connection,
            by_the_operator(),
            key,
            owner,
            granted,
            label=label,
            team=team,
            expires_at=expiry,
        )
    allows = sorted(allowed_by(granted))
    return Step({"key": key, "id": api_keys.id_of(key), "owner": owner, "allows": allows})


def list_keys(database: Database, owner: str | None = None) -> Step:
    with database.connection(STATEMENT_SECONDS) as connection:
        rows = connection.cursor(row_factory=dict_row).execute(_LIST, (owner,)).fetchall()
    return Step({"keys": rows})


def revoke_key(database: Database, key_id: str) -> Step:
    if not (revoked := database.call(_REVOKE, key_id, *by_the_operator().arguments())):
        raise OperatorError(_NO_SUCH_KEY)
    return Step({"revoked": revoked})


def replace_key(database: Database, key_id: str, keep_issued: bool = False) -> Step:
    key = opaque_tokens.new(f"{key_id}:")
    change = (key_id, opaque_tokens.digest(key), keep_issued, *by_the_operator().arguments())
    if not database.call(_REPLACE, *change):
        raise OperatorError(_NO_SUCH_KEY)
    return Step({"key": key})


def set_budgets(database: Database, key_id: str, budgets: dict[str, int]) -> Step:
    """With none, the key has the usual ones again."""
    policies = get_args(Policy)
    if budgets.keys() - set(policies) or not all(0 < n <= MOST_A_MINUTE for n in budgets.values()):
        raise OperatorError(
            f"A budget is one of {', '.join(policies)}, from 1 to {MOST_A_MINUTE:,}."
        )
    with database.connection(STATEMENT_SECONDS) as connection, connection.transaction():
        found = connection.execute(
            _SET_BUDGETS, (Jsonb(budgets) if budgets else None, key_id)
        ).fetchone()
        if found is None:
            raise OperatorError(_NO_SUCH_KEY)
        by_the_operator().record(connection, found[0], "key.set_budgets", [key_id])
    return Step()
