"""Which memories a page's address asks for."""

import re
from datetime import date, timedelta
from typing import Any

from memory_api.console.visit import FILTERS, Visit
from memory_api.declarations.fields import ANY
from memory_api.errors import BadRequest
from memory_api.memories.filters import exactly

# Each view's name, and the state of the agents' memories in it.
VIEWS = {
    "all": ("All memories", "active"),
    "expiring": ("Expiring soonest", None),
    "expired": ("Expired", "expired"),
    "active": ("With text", "active"),
    "superseded": ("Replaced", "superseded"),
    "deleted": ("Deleted", "deleted"),
    "every": ("With text, in any state", "all"),
}
# The views that show Walrus memories too, and what `browse` is asked for each.
BROWSED = {
    "all": {},
    "expiring": {"order": "expiring", "status": "active"},
    "expired": {"status": "expired"},
}
_LABELS = ("namespace", "agent", "user", "path", "from", "to")
# Only agents' memories can be found by these.
_OF_TEXT = ("q", "user", "path", "from", "to")
# The feed puts `agent:` before an agent's name that looks like a delegate's public key.
_MARKED_AS_AN_AGENT = re.compile(r"^agent:(?=(0x)?[0-9a-f]{64}$)", re.IGNORECASE)


class Selection:
    def __init__(self, visit: Visit) -> None:
        self.chosen = {name: visit.query.get(name, "") for name in FILTERS}
        if self.chosen["path"].strip() in ANY:
            self.chosen["path"] = ""
        self.view = self.chosen["show"].strip().lower() or "all"
        if self.view not in VIEWS:
            raise BadRequest("There is no such view of memories.")
        self.is_browsed = self.view in BROWSED and not any(map(self.chosen.get, _OF_TEXT))
        self.is_filtered = any(map(self.chosen.get, _LABELS))
        self.status = VIEWS[self.view][1]
        # To export or forget all that match, a person must have chosen a filter or another view.
        is_chosen = self.is_filtered or self.view not in ("all", "active")
        self.is_taken_whole = is_chosen and self.status is not None and not self.chosen["q"]

    def labels(self) -> dict[str, Any]:
        chosen = self.chosen
        first, last = _day(chosen["from"]), _day(chosen["to"])
        if first and last and last < first:
            raise BadRequest("The last day is before the first.")
        labels = {
            "bucket": exactly(chosen["namespace"]),
            "agent_id": _MARKED_AS_AN_AGENT.sub("", chosen["agent"]),
            "user_id": chosen["user"],
            "path": chosen["path"].strip(),
            "since": first and str(first),
            "until": last and str(last + timedelta(days=1)),
        }
        return {field: value for field, value in labels.items() if value}

    def month(self) -> tuple[date, date] | None:
        """The first day of the month whose expiries are asked for, and of the next."""
        first = _day(self.chosen["month"] and f"{self.chosen['month']}-01")
        return (first, (first + timedelta(days=31)).replace(day=1)) if first else None

    def described(self) -> list[str]:
        given = [f"{name.title()}: {self.chosen[name]}" for name in _LABELS if self.chosen[name]]
        return [VIEWS[self.view][0], *given]


def _day(text: str) -> date | None:
    try:
        day = date.fromisoformat(text.strip()) if text else None
    except ValueError:
        day = date.max
    if day and not 1000 < day.year < 9999:
        raise BadRequest("Write a day as year, month and day, such as 2027-01-31.")
    return day
