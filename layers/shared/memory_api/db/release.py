"""The schema that holds this code's SQL routines.

Each release has one of its own, so a migration leaves the routines of the running release alone.
Our SQL calls it `routines`, and a connection puts the real name in.
"""

import hashlib
import re
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parents[1]

# A type must exist before a function or another type names it.
_WITH_TYPES = ("db", "search", "knowledge", "memories", "transfer")
_PLACEHOLDER = re.compile(r"\broutines\.")


def source() -> str:
    types = [PACKAGE / package / "routines/types.sql" for package in _WITH_TYPES]
    files = dict.fromkeys([*types, *sorted(PACKAGE.glob("*/routines/*.sql"))])
    return "\n".join(path.read_text("utf-8") for path in files)


@cache
def schema() -> str:
    """Named after its contents, so that no one can forget to give changed routines a new one."""
    return f"memory_api_routines_{hashlib.sha256(source().encode()).hexdigest()[:12]}"


def resolved(statement: str) -> str:
    return _PLACEHOLDER.sub(f"{schema()}.", statement)
