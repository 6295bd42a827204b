"""A stack's secrets and settings, with which this process can play any one of its functions."""

import json
import uuid

from psycopg.conninfo import conninfo_to_dict

from memory_api.config import secrets
from memory_api.db.connection import connect
from memory_api_cli.server.application import LambdaContext, handler_of
from tests.support.service import SERVICE_CREDENTIAL, TOKEN_SECRET

KINDS = ("reader", "writer", "maintenance")


class Deployment:
    def __init__(self, service, secrets_manager, roots, redis_url):
        self.service, self.secrets_manager, self.redis_url = service, secrets_manager, redis_url
        master = conninfo_to_dict(service.database_url)
        self.place = f"postgresql://localhost:{master['port']}/{master['dbname']}"
        self.database_url = f"{self.place}?sslrootcert={roots}"
        self.arns = {}
        self.put("admin", {"username": master["user"], "password": master["password"]})
        for kind in KINDS:
            name = f"memory_api_{kind}_{master['dbname']}"
            self.put(kind, {"username": name, "password": uuid.uuid4().hex})
        self.put("cache", {"password": "cache-pw"})
        self.put("token", TOKEN_SECRET)
        self.put("credential", SERVICE_CREDENTIAL)

    def put(self, name, value):
        text = value if isinstance(value, str) else json.dumps(value)
        if name in self.arns:
            self.secrets_manager.put_secret_value(SecretId=self.arns[name], SecretString=text)
        else:
            made = self.secrets_manager.create_secret(Name=str(uuid.uuid4()), SecretString=text)
            self.arns[name] = made["ARN"]
        return self.arns[name]

    def text(self, name):
        return self.secrets_manager.get_secret_value(SecretId=self.arns[name])["SecretString"]

    def become(self, role, **changes):
        """Start as a new process of a function that has this database role."""
        settings = {
            "DATABASE_URL": self.database_url,
            "DATABASE_SECRET_ARN": self.arns[role],
            "REDIS_URL": self.redis_url,
            "REDIS_SECRET_ARN": self.arns["cache"],
            "OWNER_TOKEN_SECRET": "",
            "OWNER_TOKEN_SECRET_ARN": self.arns["token"],
            "OWNER_TOKEN_SERVICE_CREDENTIAL": "",
            "OWNER_TOKEN_SERVICE_CREDENTIAL_ARN": self.arns["credential"],
        }
        for kind in KINDS:
            settings[f"DATABASE_{kind.upper()}_SECRET_ARN"] = self.arns[kind] * (role == "admin")
        self.service.configure(**settings | changes)

    def invoke_admin(self, event):
        return json.loads(json.dumps(handler_of("admin")(event, LambdaContext("admin", 900))))

    def operate(self, operation, **arguments):
        self.become("admin")
        while arguments is not None:
            reply = self.invoke_admin({"operation": operation, "arguments": arguments})
            assert "error" not in reply, (reply, self.service.logs[-1])
            arguments = reply["step"]["resume"]
        return reply["step"]["result"]

    def connect(self, role):
        self.become(role)
        return connect(next(secrets.database_urls()))


def make_instance(aws):
    """An RDS instance in moto."""
    name = f"db-{uuid.uuid4().hex[:8]}"
    aws.client("rds").create_db_instance(
        DBInstanceIdentifier=name, DBInstanceClass="db.t4g.micro", Engine="postgres"
    )
    return name


def is_protected(aws, instance):
    [found] = aws.client("rds").describe_db_instances(DBInstanceIdentifier=instance)["DBInstances"]
    return found["DeletionProtection"]
