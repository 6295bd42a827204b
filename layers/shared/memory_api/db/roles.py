"""The PostgreSQL roles that a deployed stack's functions log in as. routines/rights.sql has their
rights."""

from collections.abc import Mapping

import psycopg
from psycopg import sql

from memory_api.config import secrets
from memory_api.config.secrets import Login
from memory_api.config.settings import SettingsError, settings
from memory_api.db.connection import SESSION, Connection

# On the role, because RDS Proxy refuses start-up options, and SET would pin its connection.
_STATEMENT_TIMEOUTS = {"reader": "5s", "writer": "8s", "maintenance": "60s"}
_SESSION = {
    **SESSION,
    "idle_in_transaction_session_timeout": "30s",
    # Lambda ends an environment without closing its connection.
    "idle_session_timeout": "5min",
    # Makes a row policy an error. Otherwise the feed would take hidden rows for deleted.
    "row_security": "off",
}
# The sweep's workers, two notifiers, and a few to spare.
_MAINTENANCE_CONNECTIONS = 18
_CANNOT_CONNECT = """
    SELECT current_database() WHERE NOT has_database_privilege(%s, current_database(), 'CONNECT')
"""
# The password is a bound value, so that a server which logs DDL, or collects statements, misses it.
_HOLD_LOGIN = """
    SELECT FROM set_config('memory_api.role', %s, true) AS name,
                set_config('memory_api.password', %s, true) AS password
"""
_SET_PASSWORD = """
    DO $$ BEGIN
        EXECUTE format('ALTER ROLE %I PASSWORD %L',
                       current_setting('memory_api.role'), current_setting('memory_api.password'));
    END $$
"""


def secret_arns() -> dict[str, str]:
    """Each kind of role, and its secret. Only the admin function is given them."""
    chosen = settings()
    arns = {
        "reader": chosen.database_reader_secret_arn,
        "writer": chosen.database_writer_secret_arn,
        "maintenance": chosen.database_maintenance_secret_arn,
    }
    return {kind: arn for kind, arn in arns.items() if arn}


def stored_logins() -> dict[str, Login]:
    return {
        kind: secrets.login(f"DATABASE_{kind.upper()}_SECRET_ARN", arn)
        for kind, arn in secret_arns().items()
    }


def install(connection: Connection, logins: Mapping[str, Login]) -> None:
    """Make the roles, or set their passwords and rights again. It needs CREATEROLE, and no more."""
    try:
        _install(connection, logins, hashed=True)
    except psycopg.Error as refusal:
        # Neon refuses a hashed password at the commit. Only then is the password itself sent.
        if "plaintext password" not in str(refusal):
            raise
        try:
            _install(connection, logins, hashed=False)
        except psycopg.Error as error:
            message = error.diag.message_primary or str(error)
            for login in logins.values():
                message = message.replace(login.password, "***")
            raise psycopg.DatabaseError(message) from None


def _install(connection: Connection, logins: Mapping[str, Login], *, hashed: bool) -> None:
    with connection.transaction():
        connection.execute("SELECT pg_advisory_xact_lock(hashtext('memory_api.migrate'))")
        for kind, login in logins.items():
            _install_role(connection, kind, login.username)
            name, password = login.username, login.password
            if hashed:
                password = connection.pgconn.encrypt_password(
                    password.encode(), name.encode(), b"scram-sha-256"
                ).decode()
            connection.execute(_HOLD_LOGIN, (name, password))
            connection.execute(_SET_PASSWORD)
        connection.execute("CALL routines.grant_rights()")


def _install_role(connection: Connection, kind: str, name: str) -> None:
    if not f"{name}_".startswith(f"memory_api_{kind}_"):
        raise SettingsError(f"The {kind} role's username must start with memory_api_{kind}")

    def run(statement: str, *parts: object) -> None:
        connection.execute(sql.SQL(statement).format(*parts, role=sql.Identifier(name)))

    if not connection.execute("SELECT FROM pg_roles WHERE rolname = %s", (name,)).rowcount:
        run("CREATE ROLE {role} LOGIN")
    [(slots,)] = connection.execute("SELECT current_setting('max_connections')::integer")
    run("ALTER ROLE {role} CONNECTION LIMIT {}", _connection_limit(kind, slots))
    for setting, value in (_SESSION | {"statement_timeout": _STATEMENT_TIMEOUTS[kind]}).items():
        run("ALTER ROLE {role} SET {} = {}", sql.Identifier(setting), value)
    for (database,) in connection.execute(_CANNOT_CONNECT, (name,)).fetchall():
        run("GRANT CONNECT ON DATABASE {} TO {role}", sql.Identifier(database))
    run("GRANT USAGE ON SCHEMA memory_api TO {role}")


def _connection_limit(kind: str, slots: int) -> int:
    """Lambda scales without asking, and must leave a shared server's relayer its connections."""
    percent = settings().database_connection_percent
    if percent == 100:
        return -1
    share = max(slots * percent // 100, 2)
    return {"reader": share, "writer": share // 2, "maintenance": _MAINTENANCE_CONNECTIONS}[kind]
