"""Every minute, and at the first socket: signal changes, for as long as anyone watches."""

import threading
from functools import cache

from aws_lambda_powertools.utilities.typing import LambdaContext

from memory_api.config import secrets
from memory_api.config.settings import settings
from memory_api.push.aws import ApiGatewaySockets
from memory_api.push.notifier import Notifier

# Longer than a minute, so that it overlaps the next even if that starts late.
RUN_SECONDS = 70

settings()
_sockets = cache(ApiGatewaySockets)


def handler(event: object, context: LambdaContext) -> dict[str, int]:
    # Half is left for the deliveries under way.
    seconds = min(RUN_SECONDS, context.get_remaining_time_in_millis() / 2000)
    # `sam local` has no WebSocket API, and so no sockets to signal.
    sockets = _sockets(settings().sockets_url or "ws://127.0.0.1")
    return Notifier(secrets.database_urls, sockets).run(threading.Event(), seconds)
