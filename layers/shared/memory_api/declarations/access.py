"""A request on its way into an operation, and what the operation is then given."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from memory_api.auth.audit import Act, actor_of
from memory_api.auth.caller import Caller
from memory_api.auth.sandboxes import Sandbox
from memory_api.db import store
from memory_api.db.commands import Writing
from memory_api.limits import budgets, limiter
from memory_api.limits.budgets import Policy
from memory_api.web.messages import Request

# A retry may come from another process of the same agent, with another credential.
_MAY_DIFFER_IN_A_RETRY = dict.fromkeys(("agent_id", "agent_instance_id"))


@dataclass(frozen=True)
class Call:
    """One HTTP request. It pays each budget once, however many operations it takes."""

    http: Request
    caller: Caller
    # What a person used, if it was not the API.
    via: str | None = None
    _paid: set[Policy] = field(default_factory=set)
    _weighed: set[Policy] = field(default_factory=set)

    def pay(self, policy: Policy = "default") -> None:
        if policy not in self._paid:
            self._charge(policy, 1)
            self._paid.update((policy, "default"))

    def pay_for_weight(self, policy: Policy, weight: int) -> None:
        """For an operation that counts as several requests, of which `pay` took the first."""
        self._charge(policy, max(weight, 1), already=policy not in self._weighed)
        self._weighed.add(policy)

    def _charge(self, policy: Policy, weight: int, already: int = 0) -> None:
        owed = budgets.data_plane(self.caller.budget_key, policy, self.caller.budgets)
        # No request costs more than a whole budget, or it could never be served.
        if owed and (rest := min(weight, *(budget.limit for budget in owed)) - already):
            limiter.meter(self.http, owed, rest)


class Access(NamedTuple):
    """The first argument of an operation. Only `invoke` makes one."""

    call: Call
    # Whose data the request may use: the caller's own, or a team's.
    owner: str

    @property
    def caller(self) -> Caller:
        return self.call.caller

    @property
    def only_user(self) -> str | None:
        return self.caller.user_id

    @property
    def act(self) -> Act:
        return Act(self.call.http.audit_id, actor_of(self.caller, self.owner, self.call.via))

    def writing(
        self,
        idempotency_key: str | None,
        asked: Mapping[str, object],
        *,
        guesses_at: str | None = None,
        within_quota: bool = True,
    ) -> Writing:
        """`asked` is what a retry must have in common with the request. `guesses_at` is the scope
        that reads what is written: a caller without it must not learn what is stored already."""
        caller = self.caller
        cannot_read = guesses_at is not None and guesses_at not in caller.scopes
        key_hash = request_hash = None
        if idempotency_key:
            if cannot_read:
                # Or a replay of someone else's request would confirm a guess at what it held.
                asked = {**asked, "cannot_read": (caller.key_id, caller.oauth_client_id)}
            # Each end user has keys of their own.
            key_hash = _hash(
                (idempotency_key, self.only_user) if self.only_user else idempotency_key
            )
            request_hash = _hash({**asked, **_MAY_DIFFER_IN_A_RETRY})
        quota = store.quota() if within_quota else None
        return Writing(*self.act, self.only_user, cannot_read, quota, key_hash, request_hash)


class Claimable(NamedTuple):
    """The first argument of an operation by which a temporary agent answers a claim."""

    sandbox: Sandbox
    audit_id: str


def _hash(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()
