"""A first reading of a file, before anything is stored: what it holds, and what should be said."""

from collections import Counter
from collections.abc import Iterable, Iterator

import msgspec

from memory_api.transfer import names
from memory_api.transfer.reading import cells, notes
from memory_api.transfer.reading.dates import Dates
from memory_api.transfer.reading.rows import Options, Row, Unreadable


class Survey:
    def __init__(self, rows: Iterable[Row], options: Options, dates: Dates) -> None:
        self.total = self.notes = 0
        # Of notes, whether or not they can be read.
        self.places: set[str] = set()
        self._options, self._dates = options, dates
        self._counts: Counter[str] = Counter()
        self._passed_over: Counter[str] = Counter()
        self._another_user = ""
        for row in rows:
            if row.place.lower().endswith(notes.SUFFIXES) and not row.passed_over:
                self.places.add(row.place)
            if row.passed_over:
                self._passed_over[row.passed_over] += 1
                continue
            self.total += 1
            if not row.fault:
                self._count(row)

    def check(self) -> None:
        """Refuses an option that fits no row, since the result would not be what was asked for."""
        counts, options = self._counts, self._options
        if counts["of other users"] and not counts["of the user"]:
            raise Unreadable(
                f"Nothing was stored, since no row would belong to {options.user!r}: each has a"
                f" user of its own, such as {self._another_user!r}, or is from our export."
                " Leave out --user."
            )
        if options.date_column and counts["read"] and not counts["with the date column"]:
            raise Unreadable(
                f"No row has a value under {options.date_column!r}, the --date-column."
            )

    def remarks(self) -> Iterator[str]:
        counts = self._counts
        for kind, count in self._passed_over.items():
            yield f"Left out: {kind} ({count:,})."
        if count := counts["of other users"]:
            yield f"Rows that keep a user of their own, such as {self._another_user!r}: {count:,}."
        if count := counts["withdrawn"]:
            yield f"Deleted, archived or paused rows, which are stored as deleted: {count:,}."
        if (count := counts["undated"]) and self.notes:
            yield f"Notes that are dated by when their files were last changed: {count:,}."
        elif count:
            yield (
                f"Rows with no date, which get the time of the import: {count:,}."
                " Name one with --date-column."
            )

    def _count(self, row: Row) -> None:
        counts, options = self._counts, self._options
        if isinstance(row.values, str):
            user = options.user and msgspec.json.decode(row.values).get("user_id", "no one")
        else:
            is_a_note = notes.is_keyed_by_folder(row, options)
            values = cells.under_our_names(row.values, options)
            times = cells.times_of(values)
            for name in times.values():
                self._dates.learn(values[name])
            self.notes += is_a_note
            counts["read"] += 1
            counts["withdrawn"] += names.is_withdrawn(values)
            counts["undated"] += "created_at" not in times and (
                is_a_note or "updated_at" not in times
            )
            counts["with the date column"] += "created_at" in values
            user = values.get(names.columns_of(values).get("user_id", ""), options.user)
        if options.user and str(user).strip() != options.user:
            counts["of other users"] += 1
            self._another_user = str(user or "no one")[:100]
        else:
            counts["of the user"] += 1
