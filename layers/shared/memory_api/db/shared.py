"""For a process in which many threads need the database."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from psycopg.rows import TupleRow

from memory_api.db.connection import FULL_SECONDS, Connection, Database, NoRoom


class SharedDatabase(Database):
    """Many threads take turns with a few connections."""

    def __init__(self, urls: Callable[[], str | Iterator[str]], most_connections: int) -> None:
        super().__init__(urls)
        self._turns = threading.Semaphore(most_connections)
        self._thread = threading.local()

    def read(
        self, query: str, params: Sequence[object] = (), *, waits_for_room: bool = True
    ) -> Sequence[TupleRow]:
        with self._turn():
            return super().read(query, params, waits_for_room=waits_for_room)

    @contextmanager
    def _lent(
        self, seconds: float, waits_for_room: bool, *, for_a_request: bool
    ) -> Iterator[Connection]:
        with self._turn(), super()._lent(seconds, waits_for_room, for_a_request=for_a_request) as c:
            yield c

    @contextmanager
    def _turn(self) -> Iterator[None]:
        # A thread that has a connection never waits for a second, or all could wait for each other.
        if getattr(self._thread, "has_turn", False):
            yield
            return
        if not self._turns.acquire(timeout=FULL_SECONDS):
            raise NoRoom("postgres_full")
        self._thread.has_turn = True
        try:
            yield
        finally:
            self._thread.has_turn = False
            self._turns.release()
