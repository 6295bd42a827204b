"""Pages of a list that only grows at its end, or of a ranking. The cursor is a count."""

from typing import TypeVar

from memory_api.declarations.requests import InSpace, about

T = TypeVar("T")


class Paged(InSpace):
    limit: int = about("The most results.", 20, ge=1, le=100)
    cursor: str = about("The last reply's `next_cursor`.", "0", pattern=r"^[0-9]{1,9}$")

    def page(self, one_more: list[T]) -> tuple[list[T], str | None]:
        """The items and the next cursor, from a list that may have one more than the limit."""
        following = str(int(self.cursor) + self.limit) if len(one_more) > self.limit else None
        return one_more[: self.limit], following
