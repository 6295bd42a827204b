"""The schema that holds this code's SQL routines.

Each release has one of its own, so a migration leaves the routines of the running release alone.
Our SQL calls it `routines`, and a connection puts the real name in.
"""

import hashlib
import re
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parents[1]

_PLACEHOLDER = re.compile(r"\broutines\.")


def source() -> str:
    return "\n".join(path.read_text("utf-8") for path in sorted(PACKAGE.glob("*/routines/*.sql")))


@cache
def schema() -> str:
    """Named after its contents, so that no one can forget to give changed routines a new one."""
    return f"memory_api_routines_{hashlib.sha256(source().encode()).hexdigest()[:12]}"


def resolved(statement: str) -> str:
    return _PLACEHOLDER.sub(f"{schema()}.", statement)
