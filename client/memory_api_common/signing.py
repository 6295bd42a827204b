"""The text that a delegate key signs. Clients import this too, so it loads nothing heavy."""

from hashlib import sha256


def canonical_string(
    timestamp: str, method: str, target: str, body: bytes, nonce: str, account_id: str
) -> str:
    """`target` is the path and query exactly as sent."""
    return f"{timestamp}.{method}.{target}.{sha256(body).hexdigest()}.{nonce}.{account_id}"
