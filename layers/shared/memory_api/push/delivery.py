"""One attempt to deliver a webhook, as Standard Webhooks says."""

import hashlib
import random
import time
from datetime import UTC, datetime

import msgspec
from standardwebhooks import Webhook
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from memory_api.config.settings import settings
from memory_api.push import standing
from memory_api.push.signals import Outcome, Signal
from memory_api.web import outbound
from memory_api_common import VERSION

SECONDS, SLOW_SECONDS = 15, 1
_HOUR = 3600
RETRY_SECONDS = (5, 300, 1800, *(hours * _HOUR for hours in (2, 5, 10, 14, 20, 24)))
KEY_ENDED = "The key that made it has ended, or may no longer manage these webhooks."


def deliver(signal: Signal) -> Outcome:
    if not standing.may_have_webhooks(signal.owner, signal.key_hash):
        return signal.ended(KEY_ENDED)
    started = time.monotonic()
    outcome = _attempt(signal)
    outcome.is_slow = time.monotonic() - started > SLOW_SECONDS
    return outcome


def _attempt(signal: Signal) -> Outcome:
    try:
        reply = _post(signal)
    except outbound.Failed as failure:
        return _retry(signal, f"The receiver {failure}.")
    if 200 <= reply.status < 300:
        return signal.sent()
    error = f"The receiver answered {reply.status}."
    if reply.status == 410:
        return signal.ended(error)
    return _retry(signal, error, _seconds_asked(reply.headers.get("retry-after", "0")))


def _post(signal: Signal) -> outbound.Reply:
    assert signal.url
    assert signal.secret
    event = {"type": "feed.changed", "timestamp": signal.since, "data": {"owner": signal.owner}}
    body, now = msgspec.json.encode(event), datetime.now(UTC)
    message_id = "msg_" + hashlib.sha256(f"{signal.id} {signal.since}".encode()).hexdigest()[:32]
    headers = {
        "content-type": "application/json",
        "user-agent": f"memory-api/{VERSION}",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(signal.secret).sign(message_id, now, body.decode()),
    }
    allowed = settings().webhook_networks
    return outbound.request("POST", signal.url, headers, body, seconds=SECONDS, allowed=allowed)


def _retry(signal: Signal, error: str, at_least: float = 0) -> Outcome:
    if signal.failures >= len(RETRY_SECONDS):
        return signal.ended(error)
    usual = RETRY_SECONDS[signal.failures] * random.uniform(1, 1.2)
    return signal.failed(error, max(usual, at_least))


def _seconds_asked(retry_after: str) -> float:
    try:
        return Retry(retry_after_max=24 * _HOUR).parse_retry_after(retry_after)
    except (InvalidHeader, ValueError, OverflowError):
        return 0
