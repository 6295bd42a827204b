"""Values that a process builds once and keeps between invocations."""

from collections.abc import Callable
from functools import wraps
from threading import Lock, RLock
from typing import Generic, TypeVar, cast

from cachetools import LRUCache

T = TypeVar("T")

_values: dict[Callable[[], object], object] = {}
# A server runs handlers on threads, which must not each build their own.
_building = RLock()


def once_per_process(build: Callable[[], T]) -> Callable[[], T]:
    @wraps(build)
    def get() -> T:
        if build not in _values:
            with _building:
                if build not in _values:
                    _values[build] = build()
        return cast(T, _values[build])

    return get


def start_afresh() -> None:
    """Close and drop every such value, as a new process would start."""
    with _building:
        while _values:
            _, value = _values.popitem()
            if close := getattr(value, "close", None):
                close()


class Recent(Generic[T]):
    """A bounded map that a server's threads can share."""

    def __init__(self, most_entries: int = 2048) -> None:
        self._entries: LRUCache[str, T] = LRUCache(most_entries)
        self._lock = Lock()

    def get(self, key: str) -> T | None:
        with self._lock:
            return self._entries.get(key)

    def put(self, key: str, value: T) -> None:
        with self._lock:
            self._entries[key] = value

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
