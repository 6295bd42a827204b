"""Dates as people write them. One that could mean two days is never guessed."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

from dateutil import parser

ORDERS = ("dmy", "mdy", "ymd")

_THREE_NUMBERS = re.compile(r"(?<![\d:])(\d{1,4})([./ -]) ?(\d{1,2})\2 ?(\d{1,4})\.?(?![\d:])")
# Since 1970, in seconds or milliseconds. From 2001 on, the length tells which.
_UNIX_TIME = re.compile(r"(\d{10})(?:(\d{3})|(\.\d+))?")
_DATE_AND_HOUR = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d[0-2]\d")
# JavaScript writes "GMT+0100 (CET)", where dateutil would turn the sign round.
_ZONE_WORDS = re.compile(r"(?:GMT|UTC) ?(?=[+-]\d)|(?<=[+-]\d{4}) ?\([^()]*\)$", re.IGNORECASE)
# Days since 1900, as a spreadsheet keeps them. These are the years 1954 to 2119.
_SERIAL = re.compile(r"[2-7]\d{4}([.,]\d+)?")
_DAY_ZERO = datetime.fromisoformat("1899-12-30")
_LONGEST = 100


def zone_named(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name.strip())
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is not an IANA time zone, such as Europe/Berlin") from None


class Dates:
    """`learn` from all of a file's dates before you `read` one: 13/02 settles what 01/02 means."""

    def __init__(self, order: str | None, zone: tzinfo) -> None:
        self._is_told = order is not None
        self._orders = {order} if order else set(ORDERS)
        self._zone = zone
        self.lacked_a_zone = False

    def learn(self, value: object) -> None:
        numbers = _THREE_NUMBERS.search(str(value)[:_LONGEST])
        if numbers and not self._is_told and len(numbers[1]) < 4:
            self._orders &= _meanings(*numbers.group(1, 3, 4)).keys() or self._orders

    def read(self, value: object) -> str:
        """As RFC 3339. Raises a ValueError that says what is wrong."""
        # Notion writes "@March 5, 2024".
        text = str(value).strip()[:_LONGEST].removeprefix("@").replace("\u2212", "-")
        if unix := _UNIX_TIME.fullmatch(text):
            if _DATE_AND_HOUR.fullmatch(text):
                raise ValueError(f"{text!r} is ambiguous: a Unix time, or a date and an hour")
            fraction = float(unix[3] or f".{unix[2] or 0}")
            return datetime.fromtimestamp(int(unix[1]) + fraction, UTC).isoformat()
        if "→" in text:
            raise ValueError(f"{text!r} is a period. Name another column with --date-column")
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            moment = self._spelled_otherwise(text)
        if moment.year == 1:
            raise ValueError(f"{text!r} is not a date, but some programs' way of having none")
        if moment.tzinfo is None:
            self.lacked_a_zone = True
            moment = moment.replace(tzinfo=self._zone)
        return moment.isoformat()

    def _spelled_otherwise(self, text: str) -> datetime:
        if _SERIAL.fullmatch(text):
            return _DAY_ZERO + timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))
        spelled = re.sub(r"[()]", " ", _ZONE_WORDS.sub("", text))
        if numbers := _THREE_NUMBERS.search(spelled):
            day = self._day(text, _meanings(*numbers.group(1, 3, 4)), len(numbers[1]) == 4)
            rest = f"{spelled[: numbers.start()]} {spelled[numbers.end() :].removeprefix('T')}"
            spelled = f"{day:%d %b} {day.year:04} {rest}"
        # Without a month's name, dateutil would guess the order.
        if any(map(parser.parserinfo().month, re.findall("[A-Za-z]+", spelled))):
            with suppress(ValueError, ArithmeticError):
                # What the text leaves out comes from the default, so two defaults must agree.
                first, second = (
                    parser.parse(
                        spelled,
                        default=datetime.combine(day, datetime.min.time()),
                        tzinfos=_offset,
                        yearfirst=self._is_told and self._orders == {"ymd"} and not numbers,
                    )
                    for day in (date(2000, 1, 1), date(2004, 3, 3))
                )
                if first == second:
                    return first
        raise ValueError(f"{text!r} is not a whole date. Write it as 2024-03-31T09:00:00+01:00")

    def _day(self, text: str, meanings: dict[str, date], year_is_first: bool) -> date:
        # In a file of mixed orders, each date has to speak for itself.
        orders = ORDERS if year_is_first else self._orders or ORDERS
        days = sorted({day for order, day in meanings.items() if order in orders})
        if not days:
            raise ValueError(f"{text!r} is not a date in the order {' or '.join(sorted(orders))}")
        if len(days) > 1:
            raise ValueError(
                f"{text!r} is ambiguous: it could be {' or '.join(map(str, days))}."
                " Say which with --date-order"
            )
        return days[0]


@lru_cache(maxsize=4096)
def _meanings(*numbers: str) -> dict[str, date]:
    found = {}
    for order in ORDERS:
        year = "%Y" if len(numbers[order.index("y")]) == 4 else "%y"
        form = " ".join({"d": "%d", "m": "%m", "y": year}[part] for part in order)
        with suppress(ValueError):
            found[order] = datetime.strptime(" ".join(numbers), form).replace(tzinfo=UTC).date()
    return found


def _offset(name: str | None, seconds: int | None) -> int | None:
    if name and seconds is None:
        raise parser.ParserError("A zone's initials can mean several places")
    return seconds
