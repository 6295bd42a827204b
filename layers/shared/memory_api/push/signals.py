"""A signal that is due, and what became of it."""

from typing import Literal

import msgspec

from memory_api.push.standing import Credential

# The least time between two signals to one watcher.
SPACING_SECONDS = 1.0


class Outcome(msgspec.Struct):
    id: str
    since: str
    # `failed` is the receiver's doing, and uses up a retry. `put_off` is ours.
    kind: Literal["sent", "failed", "put_off", "ended"]
    # Until the next attempt, or the next signal.
    pause: float
    # For the list of webhooks.
    error: str | None
    # None if no receiver was called.
    is_slow: bool | None = None


class Signal(msgspec.Struct):
    # The watcher's id, and its age in seconds.
    id: str
    age: float
    owner: str
    key_hash: bytes | None
    credential: Credential | None
    url: str | None
    secret: str | None
    # The time of the first change that it covers.
    since: str
    failures: int

    def sent(self) -> Outcome:
        return Outcome(self.id, self.since, "sent", SPACING_SECONDS, None)

    def failed(self, error: str, pause: float) -> Outcome:
        return Outcome(self.id, self.since, "failed", pause, error)

    def put_off(self, pause: float = SPACING_SECONDS) -> Outcome:
        return Outcome(self.id, self.since, "put_off", pause, None)

    def ended(self, error: str | None = None) -> Outcome:
        return Outcome(self.id, self.since, "ended", 0, error)
