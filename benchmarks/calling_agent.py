"""An agent that calls the real handlers, and the conversations that it can be given."""

import json
import os
from pathlib import Path
from urllib.parse import urlencode

from memory_api.admin import run_to_end
from memory_api.db.connection import database
from memory_api_cli.server.events import http_event
from memory_api_cli.server.gateway import invoke


class Agent:
    """A new owner with a key."""

    def __init__(self):
        made = run_to_end(database(), "create_key", {"scopes": ["memory:read", "memory:write"]})
        self.owner, self._headers = made["owner"], [("x-api-key", made["key"])]

    def event(self, method, path, body=None, **params):
        encoded = json.dumps(body).encode() if body else b""
        return http_event(
            method, f"{path}?{urlencode(params)}", self._headers, encoded, "127.0.0.1"
        )

    def call(self, method, path, body=None, **params):
        return json.loads(handle(self.event(method, path, body, **params))["body"])


def handle(event):
    reply = invoke(event)
    if reply["statusCode"] >= 300:
        raise RuntimeError(f"{event['routeKey']} answered {reply['statusCode']}: {reply['body']}")
    return reply


def conversations():
    """The LoCoMo extract (Maharana et al., ACL 2024, CC BY-NC 4.0), or None without it."""
    folder = os.environ.get("REFERENCE_DATA")
    if not folder or not (path := Path(folder, "locomo.json")).exists():
        return None
    return json.loads(path.read_text(encoding="utf-8"))
