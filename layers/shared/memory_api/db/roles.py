"""The PostgreSQL roles that a deployed stack's functions log in as. routines/rights.sql has their
rights."""

from collections.abc import Mapping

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
    # An error, where a policy would hide rows that the feed would then take for deleted.
    "row_security": "off",
}
# The sweep's workers, and a few to spare.
_MAINTENANCE_CONNECTIONS = 12
_CANNOT_CONNECT = """
    SELECT current_database() WHERE NOT has_database_privilege(%s, current_database(), 'CONNECT')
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
    with connection.transaction():
        connection.execute("SELECT pg_advisory_xact_lock(hashtext('memory_api.migrate'))")
        for kind, login in logins.items():
            _install_role(connection, kind, login)
        connection.execute("CALL memory_api.grant_rights()")


def _install_role(connection: Connection, kind: str, login: Login) -> None:
    name = login.username
    if not f"{name}_".startswith(f"memory_api_{kind}_"):
        raise SettingsError(f"The {kind} role's username must start with memory_api_{kind}")

    def run(statement: str, *parts: object) -> None:
        connection.execute(sql.SQL(statement).format(*parts, role=sql.Identifier(name)))

    if not connection.execute("SELECT FROM pg_roles WHERE rolname = %s", (name,)).rowcount:
        run("CREATE ROLE {role} LOGIN")
    # Hashed here, so that the password cannot reach the server's log.
    verifier = connection.pgconn.encrypt_password(
        login.password.encode(), name.encode(), b"scram-sha-256"
    )
    run("ALTER ROLE {role} PASSWORD {}", verifier.decode())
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
