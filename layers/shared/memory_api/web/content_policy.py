"""Content-Security-Policy, for pages whose script and style are inline."""

import base64
import hashlib


def source_hash(inline: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(inline.encode()).digest()).decode()}'"
