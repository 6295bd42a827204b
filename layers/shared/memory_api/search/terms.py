"""Turns text into the terms that the index holds. The database's locale plays no part.

A stored text is stemmed in the language that it seems to be in. A query is too short to tell, so
each of its words is looked up under both languages' stems.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from unicodedata import normalize

from memory_api.search import languages

LONGEST_WORD = 64

_HAN = "\u3005\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
# Scripts with no spaces between words, or, in Korean, between a word and its particles.
_UNSPACED = (
    f"{_HAN}\u3041-\u3096\u30a1-\u30fa\u30fc\uac00-\ud7a3"
    "\u0e01-\u0e4e\u0e81-\u0ece\u1000-\u103f\u1780-\u17d3"
)
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
# Each of these means something by itself: Chinese characters, and emoji.
_PICTURE = re.compile(f"[{_HAN}\u2600-\u27bf\U0001f300-\U0001f3fa\U0001f400-\U0001faff]")
# Accents, Hebrew and Arabic vowel points, and characters that do not show.
_IGNORED = re.compile(
    "[\u00ad\u0300-\u036f\u05b0-\u05bd\u064b-\u0652\u200c\u200d\u2060\ufe00-\ufe0f]"
)
# Indic vowel signs are parts of words, though not letters.
_WORD = re.compile(r"(?:[^\W_]|[\u0900-\u0963\u0981-\u0df3])++(?:(?<=[^\W\d])(?:\+\+|#)(?!\w))?")
_COMPOUND = re.compile(r"(?<![^\W_])[^\W_]++(?:[-_./:@]++[^\W_]++)++")
_CAMEL_CASE = re.compile(r"(?<![A-Za-z0-9])(?=[A-Za-z0-9]*?[a-z][A-Z])[A-Za-z0-9]++")
_CAMEL_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_ACRONYM = re.compile(r"\b[A-Z]{2,3}\b")


def counted(text: str) -> tuple[Counter[str], int]:
    """How often the text has each term, and its length in terms."""
    plain, pieces = _prepared(text)
    words, lead = _words(plain, text)
    words += [
        part.lower() for name in _CAMEL_CASE.findall(plain) for part in _CAMEL_PART.findall(name)
    ]
    counts = Counter(stem for word in words for stem in languages.stems(_bounded(word), lead))
    counts.update(pieces)
    return counts, len(words) + len(pieces)


def query_words(text: str) -> dict[str, tuple[str, ...]]:
    """Each distinct word of a query, with the terms that it may be indexed under."""
    plain, pieces = _prepared(text)
    found: dict[str, tuple[str, ...]] = {
        word: (languages.english_stem(word), languages.portuguese_stem(word))
        for word in map(_bounded, _words(plain, text)[0])
    }
    return found | {piece: (piece,) for piece in pieces}


def only_stop_words(text: str) -> bool:
    return query_words(text).keys() <= (
        languages.ENGLISH_STOP_WORDS | languages.PORTUGUESE_STOP_WORDS
    )


def _prepared(text: str) -> tuple[str, list[str]]:
    """The text without accents, and the terms of its unspaced scripts, which are taken out."""
    if text.isascii():
        return text, []
    # In slices, because normalizing a run of combining marks takes time by its square.
    slices = (text[start : start + 1000] for start in range(0, len(text), 1000))
    text = "".join(normalize("NFC", _IGNORED.sub("", normalize("NFKD", each))) for each in slices)
    pieces = _PICTURE.findall(text)
    for run in _UNSPACED_RUN.findall(text):
        if len(run) > 1:
            pieces += map("".join, pairwise(run))
        elif not _PICTURE.match(run):
            pieces.append(run)
    return _UNSPACED_RUN.sub(" ", text), pieces


def _words(text: str, accented: str) -> tuple[list[str], int]:
    """The words that carry meaning, and how much more they seem Portuguese than English."""
    folded = text.casefold()
    words = _WORD.findall(folded)
    lead = languages.portuguese_lead(text, accented)
    stop_words = languages.PORTUGUESE_STOP_WORDS if lead > 0 else languages.ENGLISH_STOP_WORDS
    # "IT" and "US" are not "it" and "us", unless the whole text is in capitals.
    if not text.isupper() and (acronyms := _ACRONYM.findall(text)):
        stop_words -= {acronym.lower() for acronym in acronyms}
    meaningful = [word for word in words if word not in stop_words] or words
    return [*meaningful, *_joined(folded)], lead


def _joined(folded: str) -> Iterator[str]:
    """An identifier whole and in pairs of parts, so that it is found inside a longer one."""
    for compound in _COMPOUND.findall(folded):
        parts = _WORD.findall(compound)
        for group in (*pairwise(parts), parts) if len(parts) > 2 else (parts,):
            # "e-mail" is "email", but 1.23 is not 12.3.
            numeric = any(a[-1].isdigit() and b[0].isdigit() for a, b in pairwise(group))
            yield ("." if numeric else "").join(group)


def _bounded(word: str) -> str:
    if len(word) <= LONGEST_WORD:
        return word
    return hashlib.sha256(word.encode()).hexdigest()[:32]
