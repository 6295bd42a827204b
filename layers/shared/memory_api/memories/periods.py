"""Calendar periods that a query names, such as "yesterday", in the owner's time zone.

A month, a weekday or a number counts only after a word such as "in", so "may" stays a word.
"""

import re
from calendar import monthrange
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import NamedTuple
from zoneinfo import ZoneInfo

# From and until, by the owner's clock.
_Span = tuple[datetime, datetime]
_Reader = Callable[[re.Match[str], datetime], _Span]

# Each phrase is a unit, and how many of them ago.
_PHRASES = {
    r"\b(?:today|this (?:morning|afternoon|evening)|hoje)\b|今天|今日": ("day", 0),
    r"\bday before yesterday\b|\banteontem\b|(?<![目之以当提])前天|一昨日": ("day", 2),
    r"\b(?:yesterday|ontem)\b|昨天|昨日": ("day", 1),
    r"\b(?:this week|n?esta semana)\b|(?<![日基根成])本周|这周|今週": ("week", 0),
    r"\b(?:last week|semana passada)\b|(?<![马晚早加以])上周|先週": ("week", 1),
    r"\b(?:this month|n?este m[eê]s)\b|(?<![日基根成])本月|这个月|今月": ("month", 0),
    r"\b(?:last month|m[eê]s passado)\b|上个月|先月": ("month", 1),
    r"\b(?:this year|n?este ano)\b|(?<![如至])今年": ("year", 0),
    r"\b(?:last year|ano passado)\b|(?<![过失])去年|昨年": ("year", 1),
}
# A word before a phrase can open one end of its period.
_RELATIONS = {
    "since": "since|desde|a partir d[aeo]",
    "after": "after|depois d[aeo]",
    "before": "before|antes d[aeo]",
    "until": "until|till|até",
}
_RELATION = "|".join(f"(?P<{name}>{words})" for name, words in _RELATIONS.items())
_OPENED = rf"(?P<opened>\b(?:{_RELATION}) (?:(?:the|[ao]) )?)?"
# "The last week of July" is not last week.
_OF_SOMETHING = r"(?! of\b)"

_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_ONES = """one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_NUMBERS = {"a": 1, "an": 1} | {word: n for n, word in enumerate(_ONES.split(), 1)}
_NUMBERS |= {word: 10 * n for n, word in enumerate(_TENS.split(), 2)}
_MONTHS_IN = {"month": 1, "year": 12}


def _any_of(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


_COUNT = rf"(?P<count>[0-9]{{1,4}}|(?:{_any_of(_TENS)}(?:-| ))?{_any_of(' '.join(_NUMBERS))})"
_UNIT = "(?P<unit>hour|day|week|month|year)"
_MONTH = f"(?P<month>{_any_of(_MONTHS)})"
_DAY = "[0-9]{1,2}(?:st|nd|rd|th)?"
# "In 2000" is more often an amount than a date of a memory.
_YEAR = "(?P<year>20(?!00)[0-9]{2})"
# Not "in May's room", "in 2024-03" or "in 2010 ms".
_ALONE = r"\b(?!['\u2019]s|[-./:]\w| (?:ms|bytes|words|tokens|rows)\b)"
# Each phrase has one of these. Most queries have none, and are spared the patterns below.
_MAY_NAME_ONE = re.compile(
    rf"day|hour|week|month|year|night|this|hoje|ontem|semana|mes|ano|20[0-9]{{2}}|{_any_of(_MONTHS)}",
    re.IGNORECASE,
)


class Period(NamedTuple):
    since: datetime | None
    until: datetime | None
    # The query without the words that named the period.
    rest: str
    phrases: list[str]

    def calendar_words(self) -> str:
        """Those that mean the same in a memory, as "March 2024" does and "today" does not."""
        named = rf"\b(?:{_any_of(_MONTHS)}|{_any_of(_WEEKDAYS)}|20[0-9]{{2}})\b"
        return " ".join(re.findall(named, " ".join(self.phrases), re.IGNORECASE))


def in_zone(moment: datetime | None, zone: str | None) -> datetime | None:
    """In UTC. A time with no offset is the owner's."""
    if moment is None:
        return None
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=ZoneInfo(zone) if zone else UTC)
    return moment.astimezone(UTC)


def named_in(query: str, now: datetime, zone: str | None) -> Period | None:
    """The span of all the periods that the query names. Weeks start on Monday."""
    clock = now.astimezone(ZoneInfo(zone) if zone else UTC)
    starts: list[datetime] = []
    ends: list[datetime] = []
    phrases: list[str] = []

    def take(found: re.Match[str], read: _Reader) -> str:
        try:
            start, end = (moment.astimezone(UTC) for moment in read(found, clock))
        except (ValueError, OverflowError, KeyError):
            # No such date, or one that is still to come.
            return found[0]
        if not (found["before"] or found["until"]):
            starts.append(end if found["after"] else start)
        if not (found["since"] or found["after"]):
            ends.append(start if found["before"] else end)
        phrases.append(found[0])
        return " "

    if query.isascii() and not _MAY_NAME_ONE.search(query):
        return None
    for phrase, read in _READERS.items():
        pattern = f"{_OPENED}(?:{phrase}){_OF_SOMETHING}".replace(" ", r"\s++")
        query = re.sub(pattern, partial(take, read=read), query, flags=re.IGNORECASE)
    if not (starts or ends):
        return None
    return Period(min(starts, default=None), max(ends, default=None), query, phrases)


def _moved(moment: datetime, unit: str, count: int) -> datetime:
    if unit == "hour":
        return moment.astimezone(UTC) + timedelta(hours=count)
    if unit not in _MONTHS_IN:
        return moment + timedelta(**{f"{unit}s": count})
    year, month = divmod(moment.year * 12 + moment.month - 1 + count * _MONTHS_IN[unit], 12)
    return moment.replace(year, month + 1, min(moment.day, monthrange(year, month + 1)[1]))


def _whole(now: datetime, unit: str, ago: int = 0) -> _Span:
    """A day, week, month or year of the calendar."""
    days_in = {"week": now.weekday(), "month": now.day - 1, "year": now.timetuple().tm_yday - 1}
    midnight = now.replace(hour=0, minute=0, second=0, microsecond=0, fold=0)
    start = _moved(midnight - timedelta(days=days_in.get(unit, 0)), unit, -ago)
    return start, _moved(start, unit, 1)


def _amount(found: re.Match[str]) -> tuple[str, int]:
    words = (found["count"] or "1").lower().replace("-", " ").split()
    count = sum(int(word) if word.isdigit() else _NUMBERS[word] for word in words)
    return found["unit"].lower(), count


def _ago(found: re.Match[str], now: datetime) -> _Span:
    unit, count = _amount(found)
    if unit == "hour":
        return _moved(now, unit, -count - 1), _moved(now, unit, -count + 1)
    return _whole(now, unit, count)


def _up_to_now(found: re.Match[str], now: datetime) -> _Span:
    unit, count = _amount(found)
    midnight, end = _whole(now, "day")
    return _moved(now if unit == "hour" else midnight, unit, -count), end


def _last_night(_: re.Match[str], now: datetime) -> _Span:
    yesterday, today = _whole(now, "day", 1)
    return yesterday.replace(hour=18), today.replace(hour=6)


def _weekday(found: re.Match[str], now: datetime) -> _Span:
    ago = (now.weekday() - _WEEKDAYS.split().index(found["weekday"].lower())) % 7
    return _whole(now, "day", ago or (7 if found["last"] else 0))


def _date(found: re.Match[str], now: datetime) -> _Span:
    """With no year, the latest that has begun. "Last March" has ended too."""
    named = found.groupdict()
    month = (named.get("month") or "1").lower()
    number = int(month) if month.isdigit() else _MONTHS.split().index(month) + 1
    day = named.get("day") or named.get("day_first")
    place = (number, int(day.lower().rstrip("stndrh")) if day else 1)
    if named["year"]:
        year = int(named["year"])
    elif named.get("which"):
        year = now.year - (named["which"].lower() == "last")
    else:
        year = now.year - (place > (now.month, 0 if named.get("last") else now.day))
    if (year, *place) > (now.year, now.month, now.day):
        raise ValueError("No memory is from the future")
    unit = "day" if day else "month" if "month" in named else "year"
    return _whole(now.replace(year, *place), unit)


def _calendar(unit: str, ago: int) -> _Reader:
    return lambda _, now: _whole(now, unit, ago)


def _after(words: str) -> str:
    """One of these must come first, unless a word such as "since" did."""
    return rf"(?(opened)|\b(?:{words}) )"


_OF_YEAR = f"(?:,? (?:of )?(?:{_YEAR}|(?P<which>this|last) year))?"
# A longer phrase comes before one that it holds.
_READERS: dict[str, _Reader] = {
    rf"(?<![\w.,/-])(?<!half\s){_COUNT} {_UNIT}s? ago\b": _ago,
    rf"\b(?:past|last(?! (?:day|week|month|year))) (?:{_COUNT} )?{_UNIT}(?(count)s?)\b": _up_to_now,
    r"\blast night\b": _last_night,
    rf"(?:\b(?P<last>last) |{_after('on')})(?P<weekday>{_any_of(_WEEKDAYS)})\b": _weekday,
    rf"(?:\b(?P<last>last) |{_after('in|during|on(?= (?:the )?[0-9]| [a-z]+ [0-9])')})"
    rf"(?:(?:the )?(?P<day_first>{_DAY}) (?:of )?)?{_MONTH}"
    rf"(?: (?P<day>{_DAY})\b)?+{_OF_YEAR}+(?!,? [0-9]{{4}}){_ALONE}": _date,
    rf"{_after('on')}{_YEAR}-(?P<month>[0-9]{{2}})-(?P<day>[0-9]{{2}}){_ALONE}": _date,
    rf"{_after('in|during')}{_YEAR}{_ALONE}": _date,
} | {phrase: _calendar(*when) for phrase, when in _PHRASES.items()}
