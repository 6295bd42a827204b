"""Whether a text is English. A model that knows only English takes any two others to be alike."""

import re
from collections.abc import Callable

from memory_api.search import languages, stop_words

# The commonest words of some languages that have no stemmer here.
_UNSTEMMED = """
    jest sie się nie czy ile jak jaki gdzie kiedy ktory oraz dla och att jag har inte hur vad og jeg
    ikke hvor hva hvad er en ja ei mitä missä että oli bir ve bu için nedir ne mi yang ini itu apa
    saya tidak dengan untuk je jsem jsou kde este sunt și unde az egy hogy nem là của không
"""
_FOREIGN = (
    stop_words.PORTUGUESE | stop_words.SPANISH | stop_words.FRENCH | stop_words.GERMAN
    | stop_words.ITALIAN | stop_words.DUTCH | frozenset(_UNSTEMMED.split())
)  # fmt: skip
_ENGLISH = stop_words.ENGLISH | stop_words.ALSO_ENGLISH | {"user", "yang"}

# What each kind of word counts against English. An English word counts 1 for it.
_FOREIGN_STOP_WORD = 3.5
_OTHER_SCRIPT = 3
_ACCENTED = 1.5
# Jargon, such as "pnpm", is not in the vocabulary either.
_NOT_IN_THE_VOCABULARY = 0.6
# For a whole text that is spelled as one of the other stemmed languages is.
_SPELLING = 0.7
# A capital may start a name, which is in no language.
_SHARE_IF_CAPITALIZED = 0.4
# A text may have this much against it, or twice what it has for it.
_TOLERATED = 2

# Not an identifier, an address or part of one.
_PLAIN_WORD = re.compile(r"(?<![\w@.])[^\W\d_]++(?![\w@]|\.\w|-\d)")
# Such as the "de" of "Rio de Janeiro".
_WITHIN_A_NAME = re.compile(r"(?<=\w )([A-Z]\w+) [a-z]{2,3}(?= [A-Z])")
_MOST_WORDS = 60
_LAST_LATIN_LETTER = "\u024f"


def seems_english(text: str, tokens_in: Callable[[str], int]) -> bool:
    """`tokens_in` counts a word's tokens. An English vocabulary has most English words whole."""
    words = _PLAIN_WORD.findall(_WITHIN_A_NAME.sub(r"\1", text))[:_MOST_WORDS]
    likeliest = languages.guess(text).likeliest
    english, foreign = 0.0, _SPELLING * bool(likeliest and languages.ENGLISH not in likeliest)
    for word in words:
        folded, share = word.lower(), 1 if word.islower() else _SHARE_IF_CAPITALIZED
        if max(word) > _LAST_LATIN_LETTER:
            # In some scripts, a run of letters is many words.
            foreign += max(_OTHER_SCRIPT, len(word) / 3)
        elif folded in _FOREIGN:
            foreign += _FOREIGN_STOP_WORD * (folded not in _ENGLISH and not word.isupper())
        elif folded in _ENGLISH:
            english += 1
        elif not word.isascii():
            foreign += _ACCENTED * share
        elif len(word) > 2 and tokens_in(folded) == 1:
            english += share
        elif not word.isupper():
            foreign += _NOT_IN_THE_VOCABULARY * share
    return bool(words) and foreign <= max(_TOLERATED, 2 * english)


def has_latin_words(text: str) -> bool:
    return any(max(word[0]) <= _LAST_LATIN_LETTER for word in _PLAIN_WORD.finditer(text))
