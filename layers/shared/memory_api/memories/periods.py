"""Calendar periods that a query names, such as "yesterday", in the owner's time zone."""

import re
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

# Each phrase is a unit, and how many of them ago.
_PHRASES = {
    r"\b(?:today|hoje)\b|今天|今日": ("day", 0),
    r"\bday before yesterday\b|\banteontem\b|(?<![目之以当提])前天|一昨日": ("day", 2),
    r"\b(?:yesterday|ontem)\b|昨天|昨日": ("day", 1),
    r"\b(?:this week|n?esta semana)\b|(?<![日基根成])本周|这周|今週": ("week", 0),
    r"\b(?:last week|semana passada)\b|(?<![马晚早加以])上周|先週": ("week", 1),
    r"\b(?:this month|n?este m[eê]s)\b|(?<![日基根成])本月|这个月|今月": ("month", 0),
    r"\b(?:last month|m[eê]s passado)\b|上个月|先月": ("month", 1),
}
# A word before a phrase can open one end of its period.
_RELATIONS = {
    "since": "since|desde|a partir d[ae]",
    "after": "after|depois d[aeo]",
    "before": "before|antes d[aeo]",
    "until": "until|till|até",
}
_RELATION = "|".join(f"(?P<{name}>{words})" for name, words in _RELATIONS.items())
# "The last week of July" is not last week.
_OF_SOMETHING = r"(?!\s+of\b)"


class Period(NamedTuple):
    since: datetime | None
    until: datetime | None
    # The query without the words that named the period.
    rest: str


def in_zone(moment: datetime | None, zone: str | None) -> datetime | None:
    """In UTC. A time with no offset is the owner's."""
    if moment is None:
        return None
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=ZoneInfo(zone) if zone else UTC)
    return moment.astimezone(UTC)


def named_in(query: str, now: datetime, zone: str | None) -> Period | None:
    """The span of all the periods that the query names. Weeks start on Monday."""
    today = now.astimezone(ZoneInfo(zone) if zone else UTC).date()
    ends: dict[str | None, list[date]] = {}
    for phrase, (unit, ago) in _PHRASES.items():
        pattern = rf"(?:\b(?:{_RELATION})\s+(?:(?:the|[ao])\s+)?)?(?:{phrase}){_OF_SOMETHING}"
        for found in re.finditer(pattern, query, re.IGNORECASE):
            ends.setdefault(found.lastgroup, []).extend(_bounds(today, unit, ago))
        query = re.sub(pattern, " ", query, flags=re.IGNORECASE)
    if not ends:
        return None
    within = ends.get(None, [])
    first = min([*within, *ends.get("since", ()), *ends.get("after", ())[1::2]], default=None)
    last = max([*within, *ends.get("until", ()), *ends.get("before", ())[::2]], default=None)
    since, until = (
        in_zone(datetime.combine(day, time()), zone) if day else None for day in (first, last)
    )
    return Period(since, until, query)


def _bounds(today: date, unit: str, ago: int) -> tuple[date, date]:
    if unit == "month":
        month = today.year * 12 + today.month - 1 - ago
        first, last = (date(each // 12, each % 12 + 1, 1) for each in (month, month + 1))
        return first, last
    length = timedelta(days=7 if unit == "week" else 1)
    start = today - timedelta(days=today.weekday() if unit == "week" else 0) - ago * length
    return start, start + length
