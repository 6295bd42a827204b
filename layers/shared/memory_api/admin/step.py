from typing import Any

import msgspec

# How long a step works before it reports progress, and how long one statement may take.
STEP_SECONDS = 1.0
STATEMENT_SECONDS = 120


class OperatorError(Exception):
    """Something that the operator can put right. The message says how."""


class Step(msgspec.Struct, frozen=True):
    """All JSON, so that it can cross a Lambda invocation."""

    result: dict[str, Any] = {}
    # The arguments of the next step, or None when the work is done.
    resume: dict[str, Any] | None = None
    activity: str = ""
    done: int = 0
    total: int | None = None
