"""The pages' two cookies. Each holds a random secret, and nothing else."""

import re
from typing import Literal

from memory_api.web.messages import Request

Kind = Literal["form", "session"]


def read(request: Request, kind: Kind) -> str | None:
    pattern = rf"{_name(request, kind)}=([A-Za-z0-9_-]{{43}})"
    matches = (
        re.fullmatch(pattern, cookie.strip()) for cookie in request.event.get("cookies") or ()
    )
    return next((match[1] for match in matches if match), None)


def give(request: Request, kind: Kind, secret: str) -> None:
    """One reply can set only one."""
    secure = "; Secure" if request.origin.startswith("https:") else ""
    request.reply_headers["set-cookie"] = (
        f"{_name(request, kind)}={secret}; Path=/; HttpOnly; SameSite=Lax{secure}"
    )


def _name(request: Request, kind: Kind) -> str:
    # The prefix stops a sibling host, such as another API on execute-api, from planting one.
    return f"__Host-{kind}" if request.origin.startswith("https:") else f"memory-api-{kind}"
