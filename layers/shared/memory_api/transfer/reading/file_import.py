"""The import of one file or folder, for the command and for the console."""

import math
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from memory_api.transfer.reading import cells, files, folder_names, notes
from memory_api.transfer.reading.dates import Dates
from memory_api.transfer.reading.rows import Options, Row
from memory_api.transfer.reading.survey import Survey
from memory_api_common import import_pages
from memory_api_common.replies.memories import Memory
from memory_api_common.replies.transfer import Imported

# `routines.was_pruned` knows such a memory by this, and lets its note come back.
PRUNED = "Its note is no longer in the folder"

LoadPages = Callable[[Iterable[import_pages.Row]], Iterator[Imported]]


class FileImport:
    """A file that cannot be read is refused as this is made, before anything is stored."""

    def __init__(self, path: Path, options: Options, dates: Dates) -> None:
        self._path, self._dates, self._remark = path, dates, options.remark
        # The second reading would only repeat the remarks of the first.
        self._options = replace(options, remark=lambda _: None)
        self.counts: Counter[str] = Counter()
        survey = Survey(files.rows_of(path, options), options, dates)
        survey.check()
        self.done, self.total = 0, survey.total
        self._notes, self._places = survey.notes, survey.places
        for remark in survey.remarks():
            options.remark(remark)
        if not self.total:
            options.remark(f"{path.name or path} holds no memories.")

    def notes_gone(
        self, stored_under: Callable[[str], Iterable[Memory]], bucket: str | None
    ) -> dict[str, str]:
        """The names of the folder's stored notes that it no longer has, by their memories' ids.
        The same folder may have been imported for another user or bucket too, whose notes stay."""
        start, gone, others = notes.key_of("", self._options), {}, []
        own = (self._options.user, (bucket or "").strip() or "default")
        for memory in stored_under(start):
            if (name := str(memory.semantic_key).removeprefix(start)) in self._places:
                continue
            if (memory.user_id, memory.bucket) == own:
                gone[memory.id] = name
            else:
                others.append(name)
        if others:
            self._remark(
                f"Notes that are gone, and stay since they have another user or namespace, such as"
                f" {others[0]}: {len(others):,}. To prune them, name that user and namespace."
            )
        return gone

    def find_folder(self, keys_at: folder_names.KeysAt, dry_run: LoadPages) -> None:
        """Goes on under the name that these notes already have, if they were stored before."""
        if not self._notes:
            return
        step = math.ceil(self._notes / folder_names.SAMPLED_NOTES)
        sample = islice(self._keyed_notes(self._options), 0, None, step)
        stored = folder_names.stored_names(sample, keys_at)
        name = folder_names.choose(self._options.folder_name, stored, partial(self._trial, dry_run))
        self._options = replace(self._options, folder_name=name)

    def refuse_to_replace(self, dry_run: LoadPages) -> None:
        """For notes that come with no sign of which folder they are from."""
        name = self._options.folder_name
        if self._notes and (counts := self._trial(dry_run, name))["updated"]:
            raise folder_names.Ambiguous(name, counts)

    def _keyed_notes(self, options: Options) -> Iterator[Row]:
        rows = files.rows_of(self._path, options)
        return (row for row in rows if notes.is_keyed_by_folder(row, options))

    def _trial(self, dry_run: LoadPages, name: str) -> Counter[str]:
        rows = map(self._prepared, self._keyed_notes(replace(self._options, folder_name=name)))
        counts: Counter[str] = Counter()
        for page in dry_run(row.values for row in rows if not row.fault):
            counts.update(imported=page.imported, updated=page.updated, skipped=page.skipped)
        return counts

    def _prepared(self, row: Row) -> Row:
        return cells.prepared(row, self._dates, self._options)

    def pages(self, load_pages: LoadPages) -> Iterator[list[str]]:
        """Imports the rows after the first `done`, and gives each page's faults."""
        # The rows that have been read, and not yet answered.
        waiting: deque[Row] = deque()
        skipped = self.done

        def sent() -> Iterator[import_pages.Row]:
            rows = (row for row in files.rows_of(self._path, self._options) if not row.passed_over)
            for row in islice(rows, skipped, None):
                row = self._prepared(row)
                waiting.append(Row(row.place, "", row.fault))
                yield "" if row.fault else row.values

        for page in load_pages(sent()):
            refused = {skipped + bad.line: bad.message for bad in page.errors}
            faults = []
            while self.done < skipped + (page.next_cursor or 0):
                self.done, row = self.done + 1, waiting.popleft()
                if fault := row.fault or refused.get(self.done):
                    faults.append(f"{row.place}: {fault}")
            self.counts.update(
                imported=page.imported, updated=page.updated, skipped=page.skipped, bad=len(faults)
            )
            yield faults

    def summary(self, dry_run: bool) -> str:
        counts = self.counts
        parts = [f"{'Would import' if dry_run else 'Imported'} {counts['imported']:,}"]
        words = {
            "updated": "updated",
            "skipped": "already there or repeated",
            "bad": "refused",
            "pruned": "removed",
        }
        parts += [f"{counts[name]:,} {said}" for name, said in words.items() if counts[name]]
        return f"{'; '.join(parts)}."
