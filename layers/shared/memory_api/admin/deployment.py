"""Operations that only a deployed stack has: readying its database, and rotating its secrets."""

from secrets import token_hex
from typing import Literal

import boto3
import msgspec
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from memory_api.admin.database import migrate
from memory_api.admin.step import STATEMENT_SECONDS, OperatorError, Step
from memory_api.config.secrets import Login
from memory_api.config.settings import settings
from memory_api.db import roles
from memory_api.db.connection import Database

_PATIENT = Config(connect_timeout=5, read_timeout=20)


def provision(database: Database) -> Step:
    """What a deploy needs before any other function runs."""
    step = migrate(database)
    with database.connection(STATEMENT_SECONDS) as connection:
        roles.install(connection, roles.stored_logins())
    return step


def protect(database: Database, instance: str, protected: bool, was_protected: bool) -> Step:
    """Deletion protection follows `Environment`, but stays where an operator turned it on."""
    if protected or was_protected:
        rds = boto3.client("rds", config=_PATIENT)
        try:
            rds.modify_db_instance(DBInstanceIdentifier=instance, DeletionProtection=protected)
        except (BotoCoreError, ClientError) as error:
            raise OperatorError(f"RDS did not set deletion protection: {error}") from None
    return Step()


def rotate(
    database: Database, secret: Literal["database", "owner-tokens", "service-credential"]
) -> Step:
    named: dict[str, list[str | None]] = {
        "database": list(roles.secret_arns().values()),
        "owner-tokens": [settings().owner_token_secret_arn],
        "service-credential": [settings().owner_token_service_credential_arn],
    }
    arns = named[secret]
    if not any(arns):
        raise OperatorError("Only a deployed stack keeps its secrets in Secrets Manager.")
    if secret == "database":
        _rotate_passwords(database)
    else:
        _store(str(arns[0]), token_hex(32))
    return Step({"rotated": arns})


def _rotate_passwords(database: Database) -> None:
    """The server always has the current password or the previous one, and functions try both."""
    with database.connection(STATEMENT_SECONDS) as connection:
        # An earlier rotation may have stopped half way.
        logins = roles.stored_logins()
        roles.install(connection, logins)
        for kind, arn in roles.secret_arns().items():
            login = Login(token_hex(32), logins[kind].username)
            _store(arn, msgspec.json.encode(login).decode())
            roles.install(connection, {kind: login})


def _store(arn: str, text: str) -> None:
    client = boto3.client("secretsmanager", config=_PATIENT)
    try:
        client.put_secret_value(SecretId=arn, SecretString=text)
    except client.exceptions.ClientError as error:
        raise OperatorError(
            f"Secrets Manager refused to change {arn} ({error.response['Error']['Code']})."
            " Change a secret that you supplied with `aws secretsmanager put-secret-value`."
        ) from None
