"""Pages of knowledge. A list's cursor stands for its next entry, and a ranking's is a count."""

from typing import TypeVar

from memory_api.db.record_cursors import cursor_at, number_in
from memory_api.declarations.requests import InSpace, about

T = TypeVar("T")


class Paged(InSpace):
    limit: int = about("The most results.", 20, ge=1, le=100)
    cursor: str = about("The last reply's `next_cursor`.", "0", pattern=r"^[0-9]{1,18}$")

    def place(self) -> tuple[int, int]:
        """What a list's routine takes. One more than the limit shows whether the list goes on."""
        return number_in(int(self.cursor)), self.limit + 1

    def page(self, numbered: list[tuple[int, T]]) -> tuple[list[T], str | None]:
        following = str(cursor_at(numbered[self.limit][0])) if len(numbered) > self.limit else None
        return [each for _, each in numbered[: self.limit]], following
