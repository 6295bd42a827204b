"""Unpadded URL-safe base64, as cursors, tokens and blob ids use it."""

import base64


def encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def decode(text: str) -> bytes:
    """Raises ValueError for any spelling but the one that `encode` gives."""
    data = base64.urlsafe_b64decode(text + "==")
    if encode(data) != text:
        raise ValueError("not unpadded base64url")
    return data
