"""Cursors that hide a record's number.

One sequence numbers every owner's records, so the gaps between a caller's own would show how much
others write. XMemo's clients need an export's cursor to be an integer that grows with each page, so
the number is enciphered within 40 bits, and the bits above them count the pages.
"""

from hashlib import blake2b

from memory_api.db.connection import database
from memory_api.errors import Unprocessable
from memory_api.process import once_per_process

_HALF = 2**20
_WHOLE = _HALF * _HALF
_ROUNDS = range(10)
# The count starts again before a cursor outgrows JavaScript's integers.
_MOST_PAGES = 2**53 // _WHOLE - 1
_LAST_NUMBER = "SELECT coalesce(pg_sequence_last_value('memory_api.memories_number_seq'), 0)"


def cursor_at(number: int, previous: int = 0) -> int:
    page = previous // _WHOLE % _MOST_PAGES + 1
    return page * _WHOLE + _feistel(number, _ROUNDS)


def number_in(cursor: int) -> int:
    """0 is the start. Other plain numbers are taken only if an earlier release could have given
    them, or a caller could find a record's number by trying some."""
    if cursor >= _WHOLE:
        number = _feistel(cursor % _WHOLE, _ROUNDS[::-1])
        # A changed cursor nearly always gives a huge number, which would pass for the list's end.
        if number > 2**24 and number > database().read(_LAST_NUMBER)[0][0] + 1:
            raise not_a_cursor()
        return number
    if cursor and cursor > _stored()[1]:
        raise not_a_cursor()
    return cursor


def not_a_cursor() -> Unprocessable:
    message = "This is not a cursor of this list, in this order. Start again without it"
    problem = {"loc": ["query", "cursor"], "msg": message, "type": "invalid_cursor"}
    return Unprocessable(f"query.cursor: {message}", [problem])


def _feistel(value: int, rounds: range) -> int:
    """A keyed shuffle of the 40-bit numbers. The same rounds in reverse undo it."""
    left, right = divmod(value, _HALF)
    for each in rounds:
        mixed = blake2b(b"%d %d" % (each, right), key=_stored()[0], digest_size=4).digest()
        left, right = right, left ^ int.from_bytes(mixed) % _HALF
    return right * _HALF + left


@once_per_process
def _stored() -> tuple[bytes, int]:
    [(key, last)] = database().read("SELECT cursor_key, last_plain_cursor FROM memory_api.state")
    return key.bytes, last
