"""Calendar periods that a query names, such as "yesterday", in the owner's time zone."""

import re
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

# Each phrase is a unit, and how many of them ago.
_PHRASES = {
    r"\b(?:today|hoje)\b|今天|今日": ("day", 0),
    r"\bday before yesterday\b|\banteontem\b|前天|一昨日": ("day", 2),
    r"\b(?:yesterday|ontem)\b|昨天|昨日": ("day", 1),
    r"\b(?:this week|n?esta semana)\b|本周|这周|今週": ("week", 0),
    r"\b(?:last week|semana passada)\b|上周|先週": ("week", 1),
    r"\b(?:this month|n?este m[eê]s)\b|本月|这个月|今月": ("month", 0),
    r"\b(?:last month|m[eê]s passado)\b|上个月|先月": ("month", 1),
}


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
    days: list[date] = []
    for phrase, (unit, ago) in _PHRASES.items():
        query, found = re.subn(phrase, " ", query, flags=re.IGNORECASE)
        if found:
            days += _bounds(today, unit, ago)
    if not days:
        return None
    since, until = (in_zone(datetime.combine(day, time()), zone) for day in (min(days), max(days)))
    return Period(since, until, query)


def _bounds(today: date, unit: str, ago: int) -> tuple[date, date]:
    if unit == "month":
        month = today.year * 12 + today.month - 1 - ago
        first, last = (date(each // 12, each % 12 + 1, 1) for each in (month, month + 1))
        return first, last
    length = timedelta(days=7 if unit == "week" else 1)
    start = today - timedelta(days=today.weekday() if unit == "week" else 0) - ago * length
    return start, start + length
