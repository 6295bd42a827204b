"""Folds text, and takes out the scripts that have no spaces, by Unicode's names and categories."""

import re
from functools import lru_cache
from itertools import groupby, pairwise
from unicodedata import category, name, normalize

from anyascii import anyascii

# These mean something by themselves, as emoji do.
_HAN = ("CJK", "IDEOGRAPHIC")
# No spaces between words, or, in Korean, between a word and its particles.
_UNSPACED = (*_HAN, "HIRAGANA", "KATAKANA", "HANGUL", "THAI", "LAO", "KHMER", "MYANMAR")
# Accents and vowel points, which writers often leave out. Other marks are parts of words.
_OPTIONAL_MARK = re.compile("COMBINING (?!KATAKANA)|VARIATION|HEBREW|ARABIC")
# Symbols that draw or spell something else.
_NO_PICTURE = ("BOX", "BRAILLE", "REGIONAL", "REPLACEMENT", "OBJECT")
_PAST_ASCII = re.compile(r"[^\x00-\x7f]+")

# Some Korean particles follow only a vowel, and some only a consonant.
_PARTICLE = "[의도만]|(?:에|에서|에게|한테|로|까지|부터|보다|처럼)[는도]?|입니다"
_AFTER_VOWEL = re.compile(f"[는를가와랑나야]|예요|{_PARTICLE}")
_AFTER_CONSONANT = re.compile(f"[은을이과]|으로|이[랑나다야]|이에요|{_PARTICLE}")


def script(character: str) -> str:
    """Such as "LATIN": the first word of its name."""
    return name(character, "").replace("-", " ").partition(" ")[0]


def folded(text: str) -> tuple[str, list[str]]:
    """The text without accents, and the terms of its emoji and unspaced scripts, taken out.

    Past ASCII, only letters, marks and numbers are left. Single characters come before pairs.
    """
    singles: list[str] = []
    pairs: list[str] = []

    def sort_out(found: re.Match[str]) -> str:
        kept = []
        for kind, characters in groupby(found[0], _kind):
            run = "".join(characters)
            if kind == "picture":
                singles.extend(run)
            elif kind == "unspaced":
                singles.extend(run[0] if _is_one_syllable(run) else filter(_is_han, run))
                pairs.extend(map("".join, pairwise(run)))
            kept.append(anyascii(run) if kind == "latin" else run if kind == "letter" else " ")
        return "".join(kept)

    # In slices, because normalizing a run of combining marks takes time by its square.
    slices = (text[start : start + 1000] for start in range(0, len(text), 1000))
    plain = _PAST_ASCII.sub(sort_out, "".join(map(_without_accents, slices)))
    return plain, singles + pairs


def _without_accents(text: str) -> str:
    # The Russian short I is a letter of its own.
    apart = normalize("NFKD", text).replace("и\u0306", "й").replace("И\u0306", "Й")
    return normalize("NFC", _PAST_ASCII.sub(lambda run: "".join(filter(_counts, run[0])), apart))


@lru_cache(maxsize=20_000)
def _counts(character: str) -> bool:
    if category(character) == "Cf":
        # These do not show. One of them parts words.
        return character == "\N{ZERO WIDTH SPACE}"
    return category(character)[0] != "M" or not _OPTIONAL_MARK.match(name(character, ""))


@lru_cache(maxsize=20_000)
def _kind(character: str) -> str:
    group, written_in = category(character), script(character)
    if group == "So" and character > "\xff" and written_in not in _NO_PICTURE:
        return "picture"
    if group[0] not in "LMN":
        return "space"
    if group == "Nd" or written_in == "LATIN":
        return "latin"
    return "unspaced" if written_in in _UNSPACED else "letter"


@lru_cache(maxsize=20_000)
def _is_han(character: str) -> bool:
    return script(character) in _HAN


def _is_one_syllable(run: str) -> bool:
    """By itself, or before a Korean particle."""
    ends_in_vowel = len(normalize("NFD", run[0])) == 2
    particle = _AFTER_VOWEL if ends_in_vowel else _AFTER_CONSONANT
    return len(run) == 1 or bool(particle.fullmatch(run, 1))
