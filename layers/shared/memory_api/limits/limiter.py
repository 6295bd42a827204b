"""The limiter: atomic, on Redis's clock, and closed when Redis is down."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from memory_api.db import redis_store
from memory_api.errors import OverBudget, SignatureRefused
from memory_api.web.messages import Request

_charge = redis_store.Script(Path(__file__).with_name("charge.lua"))
_OVER, _REPLAYED = 1, 2


class Budget(NamedTuple):
    """Keys that are charged together must share a `{hash tag}`, for Redis in cluster mode."""

    policy: str
    key: str
    limit: int
    seconds: int = 60
    window: Literal["sliding", "fixed"] = "sliding"


class Nonce(NamedTuple):
    # The signer's public key, which is also the hash tag of its budget.
    signer: str
    value: str
    seconds: int


class Charge(NamedTuple):
    """The outcome, told by the budget that refused, or else by the one with the least left."""

    ticket: str
    budget: Budget
    refused: bool
    remaining: int
    reset_at: int
    seconds_to_reset: int


def charge(budgets: Sequence[Budget], weight: int = 1, nonce: Nonce | None = None) -> Charge:
    ticket = os.urandom(9).hex()
    keys = [budget.key for budget in budgets]
    args: list[str | int] = [ticket, weight, nonce.seconds if nonce else 0]
    for budget in budgets:
        args += (budget.limit, budget.seconds, budget.window)
    if nonce:
        keys += (f"nonce:{{{nonce.signer}}}:{nonce.value}", f"refused:{{{nonce.signer}}}")
    outcome, position, remaining, reset_ms, now_ms = _charge(keys, args)
    if outcome == _REPLAYED:
        raise SignatureRefused("nonce_replayed")
    return Charge(
        ticket,
        budgets[position - 1],
        outcome == _OVER,
        remaining,
        math.ceil(reset_ms / 1000),
        math.ceil((reset_ms - now_ms) / 1000),
    )


def refund(budgets: Sequence[Budget], paid: Charge) -> None:
    """Take back a charge of weight 1."""
    for budget in budgets:
        redis_store.command("ZREM", budget.key, f"{paid.ticket}1")


def meter(
    request: Request, budgets: Sequence[Budget], weight: int = 1, nonce: Nonce | None = None
) -> None:
    """Charge a request, tell the caller where it stands, and refuse it if it is over."""
    result = charge(budgets, weight, nonce)
    budget = result.budget
    request.reply_headers.update(
        {
            "x-ratelimit-limit": str(budget.limit),
            "x-ratelimit-remaining": str(result.remaining),
            "x-ratelimit-reset": str(result.reset_at),
            "x-ratelimit-policy": budget.policy,
        }
    )
    if result.refused:
        # Walrus Memory's sliding windows advise a constant; XMemo's fixed ones, the time left.
        constant = 60 if budget.seconds == 60 else 300
        retry_after = result.seconds_to_reset if budget.window == "fixed" else constant
        raise OverBudget(budget.policy, budget.limit, budget.seconds, retry_after)
