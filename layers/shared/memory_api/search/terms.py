"""Turns text into the terms that the index holds. The database's locale plays no part."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from memory_api.search import characters, languages, stop_words

# Raise it when `counted` gives other terms: the background indexer then reindexes stored texts.
VERSION = 2
LONGEST_WORD = 64

# Past ASCII, a folded text has only letters, marks and numbers.
_LETTER = r"[^\x00-/:-@\[-`{-\x7f]"
_WORD = re.compile(rf"{_LETTER}++(?:(?<!\d)(?:\+\+|#)(?!\w))?")
_COMPOUND = re.compile(rf"(?<!{_LETTER}){_LETTER}++(?:[-_./:@]++{_LETTER}++)++")
_ACRONYM = re.compile(r"\b[A-Z]{2,3}\b")
# A quick test for a capital inside a word, or a digit with more of its word or number beside it.
_MAY_HAVE_PARTS = re.compile(r"[0-9A-Z](?:(?<=[A-Za-z].)|(?<=[0-9])(?:[A-Za-z]|[,.'_-]\w))")
# A word that is neither a number nor in plain letter case.
_MIXED = re.compile(r"(?<![A-Za-z0-9])(?![A-Z]?[a-z]++(?![A-Z0-9])|[0-9]++\b)[A-Za-z0-9]++")
# The "s" of "PRs" belongs to no part.
_PART = re.compile(r"([A-Z]{2,}(?=s(?![a-z]))|[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+)(?:(?<=[A-Z])s)?")
# 12,500 and 12.500, and the Indian 1,25,000.
_THOUSANDS = re.compile(
    r"[1-9](?<![0-9.,'].)[0-9]{0,2}+(?:,[0-9]{2}(?=,)){0,4}(?:[,.'_][0-9]{3}(?![0-9]))++"
)
# The narrow spaces and the apostrophe that some countries put between thousands.
_THIN_SPACE = re.compile(r"[\xa0\u2009\u202f\u2019](?<=\d.)(?=\d{3})")
_HEX = re.compile(r"[0-9a-f]{7,}")
# A hash, or the start of a UUID.
_HEX_ID = re.compile(
    r"(?<![0-9a-z])(?:0x)?((?=[0-9]*+[a-f])(?=[a-f]*+[0-9])[0-9a-f]{7,}+(?![a-z])|[0-9a-f]{8}(?=-[0-9a-f]{4}-))"
)
_SHORTEST_PREFIX, _LONGEST_PREFIX = 7, 12
# Whole ids that were made close in time share their start, so only a shorter one is a prefix.
_SHORTEST_WHOLE_ID = 24


def counted(text: str) -> tuple[Counter[str], int]:
    """How often the text has each term, and its length in terms."""
    plain, pieces = _prepared(text)
    language = languages.guess(text)
    words = _words(plain, language)
    stems = languages.stored_stems
    counts = Counter([stem for word in words for stem in stems(word, language.likeliest)])
    if _MAY_HAVE_PARTS.search(plain):
        parts = _parts(plain)
        words += parts
        counts.update(map(languages.english_stem, parts))
        for whole in _HEX_ID.findall(plain.lower()):
            ends = range(_SHORTEST_PREFIX, min(len(whole), _LONGEST_PREFIX) + 1)
            counts.update(f"{whole[:end]}*" for end in ends)
    if pieces:
        counts.update(pieces)
    return counts, len(words) + len(pieces)


def query_words(text: str) -> dict[str, tuple[str, ...]]:
    """Each distinct word of a query, with the terms that it may be indexed under."""
    plain, pieces = _prepared(text)
    plain = _THOUSANDS.sub(lambda number: number[0].replace(",", ""), plain)
    language = languages.guess(text)
    found = {
        word: languages.asked_stems(word, language) + _as_prefix(word)
        for word in dict.fromkeys(_words(plain, language))
    }
    for part in _parts(plain):
        if part not in language.stop_words:
            found.setdefault(part, (languages.english_stem(part),))
    meaningful = [piece for piece in pieces if piece not in stop_words.PIECES]
    return found | {piece: (piece,) for piece in (meaningful if meaningful or found else pieces)}


def only_stop_words(text: str) -> bool:
    ignored = languages.guess(text).stop_words | stop_words.ENGLISH | stop_words.PIECES
    return query_words(text).keys() <= ignored


def _prepared(text: str) -> tuple[str, list[str]]:
    if text.isascii():
        return text, []
    return characters.folded(_THIN_SPACE.sub("'", text))


def _words(text: str, language: languages.Guess) -> list[str]:
    """The words that carry meaning."""
    folded = text.casefold()
    words = _WORD.findall(folded)
    # "IT" and "US" are not "it" and "us", unless the whole text is in capitals.
    acronyms = () if text.isupper() else set(map(str.lower, _ACRONYM.findall(text)))
    ignored = language.stop_words
    meaningful = [word for word in words if word not in ignored or word in acronyms] or words
    return _bounded([*meaningful, *_joined(folded)])


def _joined(folded: str) -> Iterator[str]:
    """An identifier whole and in pairs of parts, so that it is found inside a longer one."""
    for compound in _COMPOUND.findall(folded):
        parts = _WORD.findall(compound)
        for group in (*pairwise(parts), parts) if len(parts) > 2 else (parts,):
            # "e-mail" is "email", but 1.23 is not 12.3.
            numeric = any(a[-1].isdigit() and b[0].isdigit() for a, b in pairwise(group))
            yield ("." if numeric else "").join(group)


def _parts(text: str) -> list[str]:
    """The words inside "JSONParser", "PRs" and "32GB", and 12,500 as one number."""
    found = ["".join(filter(str.isdigit, number)) for number in _THOUSANDS.findall(text)]
    for name in _MIXED.findall(text):
        parts = _PART.findall(name)
        # The pieces of a hash, a random id, "v2" or "k8s" would match by chance.
        is_code = _HEX.fullmatch(name.lower()) or sum(map(str.isdigit, parts)) > 2
        if parts != [name] and not is_code and any(len(p) > 1 and p.isalpha() for p in parts):
            found += [part.lower() for part in parts if len(part) > 1 or part.isdigit()]
    return _bounded(found)


def _as_prefix(word: str) -> tuple[str, ...]:
    """What finds a longer id that starts with this, and the usual short form of a long one."""
    if not _HEX.fullmatch(word) or (word.isdigit() and len(word) > _LONGEST_PREFIX):
        return ()
    short = () if word.isdigit() or len(word) == _SHORTEST_PREFIX else (word[:_SHORTEST_PREFIX],)
    return short if len(word) >= _SHORTEST_WHOLE_ID else (f"{word[:_LONGEST_PREFIX]}*", *short)


def _bounded(words: list[str]) -> list[str]:
    return [
        word if len(word) <= LONGEST_WORD else hashlib.sha256(word.encode()).hexdigest()[:32]
        for word in words
    ]
