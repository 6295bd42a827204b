"""Runs a coroutine that never really waits, with no event loop.

So logic is written once, with `await`, and serves both a blocking caller and an asynchronous one.
"""

from collections.abc import AsyncIterable, Awaitable, Generator
from typing import TypeVar

T = TypeVar("T")


def finish(work: Awaitable[T]) -> T:
    try:
        next(work.__await__())
    except StopIteration as done:
        result: T = done.value
        return result
    raise RuntimeError("A blocking call waited for an event loop.")


def each(items: AsyncIterable[T]) -> Generator[T, None, None]:
    steps = aiter(items)
    try:
        while True:
            yield finish(anext(steps))
    except StopAsyncIteration:
        return
    finally:
        if close := getattr(steps, "aclose", None):
            finish(close())
