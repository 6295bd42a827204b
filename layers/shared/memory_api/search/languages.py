"""Guesses a text's language, and stems its words with Snowball.

A script other than Latin settles the stemmer. Latin text is told apart by its stop words and its
spelling. The guess can be wrong, so it only decides which other forms of a word are found: every
query holds a word's English and Portuguese stems, and every text one of those two.

Libraries guess better, but cost too much: lingua has 96 MB, py3langid takes half a second to load,
and fastText, the lightest, would change the terms of most stored texts that are not English.
"""

import re
import threading
from collections import Counter
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from anyascii import anyascii
from Stemmer import Stemmer  # type: ignore[import-not-found]

from memory_api.search import stop_words
from memory_api.search.characters import script

ENGLISH, PORTUGUESE = "english", "portuguese"


class _Language(NamedTuple):
    stop_words: frozenset[str]
    # A pattern of spellings that give it away.
    spelling: str
    # Words arrive without accents, which Snowball needs in these endings. `a:b` also turns the
    # plural ending `a`, which Snowball does not know, into `b`.
    endings: str = ""


_LATIN = {
    ENGLISH: _Language(
        stop_words.ENGLISH, r"[gpstw]h|y|ea\b|o[aw]|c[lrt]|(?:ing|ed|c|[bcdfgkmprtw]s|kes?|ves)$"
    ),
    PORTUGUESE: _Language(
        stop_words.PORTUGUESE,
        r"[ãõçáéíóúâêô]|...(?:[ao]s?|ou|ei|[ae]m|[ai]r|[aeo]is|oes|mente|dades?)$",
        "ção coes:ção oes:ão aes:ão aos:ão ão ável aveis:ável ível iveis:ível ência encias:ência"
        " ância ancias:ância ais:al eis:el ns:m",
    ),
    "spanish": _Language(
        stop_words.SPANISH,
        r"[ñáéíóú]|...(?:[ao]s?|[ai]r|iones|mente|dad|dades)$",
        "ía ías ían ió ios:ió ación ución",
    ),
    "french": _Language(
        stop_words.FRENCH,
        r"[àâçéèêëîïôùûœ]|eau|oi[rsx]|(?:[aeo]ux|ez|aient|eurs?|euses?|ais)$",
        "ée ées èrent ière ières",
    ),
    "german": _Language(
        stop_words.GERMAN,
        r"[äöüß]|sch(?![eo])|tz|zw|^pf|[aeo]h[lmnr]|uf[et]|cht|..(?:ung|[^aeiou]en)$",
    ),
    "italian": _Language(stop_words.ITALIAN, r"[àèéìòù]|zion|cch|...(?:[aio]|mente)$", "erò erà"),
    "dutch": _Language(
        stop_words.DUTCH, r"ij|aa|uu|oe[kfnr]|ui[kjz]|ouw|cht|sch(?![eo])|..(?:heid|[^aeiou]en)$"
    ),
}
# Spellings that English, German and Dutch have, and the others seldom do.
_GERMANIC = re.compile(r"[kw]|ee|oo|^s[^aeiouc]|[bcdfghnptv]$|tz|sch|[aeo]h[lmnr]|ij|aa|uu|cht")
_BY_SCRIPT = {
    "ARABIC": "arabic",
    "ARMENIAN": "armenian",
    "CYRILLIC": "russian",
    "DEVANAGARI": "hindi",
    "GREEK": "greek",
    "TAMIL": "tamil",
}
_ENDINGS = {
    name: {anyascii(each.split(":")[0]): each.split(":")[-1] for each in language.endings.split()}
    for name, language in _LATIN.items()
}
# Identifiers and addresses are no evidence of a language.
_PROSE_WORD = re.compile(r"(?<![\w@./])[^\W\d_]{1,24}+(?![\w@/]|\.\w)")
_CHARACTERS_TO_GUESS_BY = 2000
# What a stop word counts for. A spelling counts for one.
_STOP_WORD_VOTES = 2
_ENGLISH_TOO = {word for word in stop_words.ALSO_ENGLISH if len(word) > 1}

# The stemmer knows endings only. Each group is a verb or noun, then its irregular forms.
_FORMS = """
    become became, begin began begun, break broke broken, bring brought, build built, buy bought,
    catch caught, child children, choose chose chosen, come came, draw drew drawn,
    drink drank drunk, drive drove driven, eat ate eaten, fall fell fallen, feed fed, feel felt,
    fight fought, find found, fly flew flown, foot feet, forget forgot forgotten,
    freeze froze frozen, get got gotten, give gave given, go went gone goes, grow grew grown,
    hear heard, hide hid hidden, hold held, keep kept, know knew known, lead led, learn learnt,
    lend lent, lose lost, make made, man men, mean meant, meet met, mouse mice, pay paid,
    person people, ride rode ridden, run ran, say said, see saw seen, seek sought, sell sold,
    send sent, shoot shot, sing sang sung, sit sat, sleep slept, speak spoke spoken, spend spent,
    stand stood, steal stole stolen, swim swam swum, take took taken, teach taught, tell told,
    think thought, throw threw thrown, tooth teeth, understand understood, wake woke woken,
    wear wore worn, wife wives, win won, woman women, write wrote written
"""
_IRREGULAR = {form: group.split()[0] for group in _FORMS.split(",") for form in group.split()}


class Guess(NamedTuple):
    likeliest: tuple[str, ...]
    # The likeliest, and those that are less than one stop word's votes behind them.
    possible: tuple[str, ...]
    stop_words: frozenset[str]


def guess(text: str) -> Guess:
    words = _PROSE_WORD.findall(text, 0, _CHARACTERS_TO_GUESS_BY)
    cast = list(map(_votes, words))
    votes = Counter(chain.from_iterable(cast))
    # Another language needs a word that does not speak for English too.
    running = {ENGLISH, *chain.from_iterable([each for each in cast if ENGLISH not in each])}
    most = max([votes[name] for name in running])
    found = _guess(
        tuple([name for name in _LATIN if name in running and votes[name] == most > 0]),
        tuple([name for name in _LATIN if votes.get(name, 0) > most - _STOP_WORD_VOTES]),
    )
    if found.likeliest in ((), (ENGLISH,)):
        return found
    # "Sue likes tea" must not lose its name for looking Italian. So what may be a name or an
    # English word is dropped only beside a foreign stop word that is neither.
    foreign = {word for word in words if anyascii(word).lower() in found.stop_words}
    foreign = {word for word in foreign if word.lower() not in stop_words.ENGLISH}
    if all(word.isascii() and (word[0].isupper() or word in _ENGLISH_TOO) for word in foreign):
        return found._replace(stop_words=found.stop_words - set(map(str.lower, foreign)))
    return found


@lru_cache(maxsize=20_000)
def stored_stems(word: str, likeliest: tuple[str, ...]) -> tuple[str, ...]:
    if not (word.isascii() and word.isalpha()):
        return (_stem_by_script(word),)
    if likeliest == (ENGLISH,):
        return (english_stem(word),)
    stems = dict.fromkeys(_stem(word, name) for name in likeliest or (ENGLISH, PORTUGUESE))
    # Every query looks up the Portuguese and the English stem, so one of them must be stored. With
    # both, the word would count twice in the score.
    if _stem(word, PORTUGUESE) not in stems or ENGLISH in _votes(word):
        stems[english_stem(word)] = None
    return tuple(stems)


def asked_stems(word: str, language: Guess) -> tuple[str, ...]:
    """A query is often too short to tell, so a word is looked up in each language it may be in."""
    if not (word.isascii() and word.isalpha()):
        # Version 1 of the index holds these as English.
        return tuple(dict.fromkeys((_stem_by_script(word), english_stem(word))))
    always = [english_stem(word), _stem(word, PORTUGUESE)]
    others = sorted((_stem(word, name) for name in language.possible), key=len)
    stems = tuple(dict.fromkeys(always + others))
    # Each stem costs a look-up, which English should not pay for.
    return stems[:3] if ENGLISH in (language.likeliest or _LATIN) else stems


@lru_cache(maxsize=20_000)
def english_stem(word: str) -> str:
    return _snowball(_IRREGULAR.get(word, word), ENGLISH)


@lru_cache(maxsize=256)
def _guess(likeliest: tuple[str, ...], possible: tuple[str, ...]) -> Guess:
    ignored = stop_words.OTHER_SCRIPTS.union(*(_LATIN[name].stop_words for name in likeliest))
    if ENGLISH in (likeliest or _LATIN):
        ignored = ignored - stop_words.ALSO_ENGLISH | stop_words.ENGLISH
    return Guess(likeliest, possible, ignored)


@lru_cache(maxsize=20_000)
def _votes(word: str) -> tuple[str, ...]:
    """The languages that a word speaks for, once for each vote."""
    lower = word.lower()
    if (len(word) > 1 and word.isupper()) or script(word[0]) != "LATIN":
        return ()
    plain = anyascii(lower)
    if names := tuple(name for name in _LATIN if plain in _LATIN[name].stop_words):
        if lower in stop_words.ALSO_ENGLISH:
            return () if len(lower) == 1 else tuple({ENGLISH, *names})
        return (names if lower.isascii() else _without_english(names)) * _STOP_WORD_VOTES
    names = tuple(name for name in _LATIN if re.search(_LATIN[name].spelling, lower))
    if not lower.isascii():
        return _without_english(names)
    if ENGLISH in names:
        return (ENGLISH,)
    if is_germanic := _GERMANIC.search(lower):
        names = tuple({"german", "dutch"}.intersection(names))
    if word.istitle():
        # It may be a name, or a German noun.
        return names if is_germanic else ()
    return (ENGLISH, "german", "dutch") if is_germanic and not names else names


def _without_english(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for name in names if name != ENGLISH)


@lru_cache(maxsize=20_000)
def _stem(word: str, language: str) -> str:
    """Marked if not English, so that the stem of "carro" is never taken for an English word."""
    if language == ENGLISH:
        return english_stem(word)
    endings = _ENDINGS[language]
    # "Pais" and "seis" are no plurals.
    for at in range(max(len(word) - 6, 2 if word.endswith("is") else 1), len(word)):
        if word[at:] in endings:
            word = word[:at] + endings[word[at:]]
            break
    return f"~{_snowball(word, language)}"


def _stem_by_script(word: str) -> str:
    language = _BY_SCRIPT.get(script(word[0]))
    return _snowball(word, language) if language else english_stem(word)


class _Stemmers(threading.local):
    """A stemmer holds state, and the local gateway runs handlers on threads."""

    def __init__(self) -> None:
        self.of = {name: Stemmer(name, 0) for name in (*_LATIN, *_BY_SCRIPT.values())}


_stemmers = _Stemmers()


def _snowball(word: str, language: str) -> str:
    return str(_stemmers.of[language].stemWord(word)) or word
