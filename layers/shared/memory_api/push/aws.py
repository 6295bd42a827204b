"""The calls that push makes to AWS."""

from collections.abc import Collection
from typing import Any
from urllib.parse import urlsplit

import botocore.session
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from memory_api import telemetry
from memory_api.config.settings import settings
from memory_api.push import roster

# The notifier retries by itself, so the client does not.
_CLIENT = Config(
    connect_timeout=1, read_timeout=1, retries={"total_max_attempts": 1}, max_pool_connections=64
)


class ApiGatewaySockets:
    is_a_process = False

    def __init__(self, url: str) -> None:
        # The API's id, as its events give it.
        self.name = str(urlsplit(url).hostname).partition(".")[0]
        self._client: Any = botocore.session.get_session().create_client(
            "apigatewaymanagementapi", endpoint_url=f"http{url.removeprefix('ws')}", config=_CLIENT
        )

    def send(self, socket_id: str, message: str) -> bool:
        try:
            self._client.post_to_connection(ConnectionId=socket_id, Data=message.encode())
        except self._client.exceptions.GoneException:
            return False
        return True

    def close(self, socket_id: str) -> bool:
        try:
            self._client.delete_connection(ConnectionId=socket_id)
        except self._client.exceptions.GoneException:
            roster.remove(self.name, socket_id)
            return False
        return True

    def held(self) -> Collection[str]:
        return roster.listed(self.name)


def start_notifier() -> None:
    """If this fails, the schedule starts it within a minute."""
    client: Any = botocore.session.get_session().create_client("lambda", config=_CLIENT)
    try:
        client.invoke(FunctionName=settings().notifier_function, InvocationType="Event")
    except (BotoCoreError, ClientError) as error:
        telemetry.log("the notifier was not started", {"error": telemetry.describe(error)})
