"""What we know of English and Portuguese. Every word here is lower-case and has no accents."""

import re
import threading
from functools import lru_cache

from Stemmer import Stemmer  # type: ignore[import-not-found]


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Words that are often names or nouns too, such as "will" and "may", are left out.
ENGLISH_STOP_WORDS = _words("""
    a about after again all also am an and any are aren as at be because been before being both
    but by can could couldn d did didn do does doesn doing during each for from had hadn has
    hasn have haven having he her here hers herself him himself his how i if in into is isn it
    its itself just ll m me might more most my myself no nor not of on onto or other our ours
    ourselves re s she should shouldn so some such t than that the their theirs them themselves
    then there these they this those through to too until us ve very was wasn we were weren
    what when where which while who whom whose why with would wouldn you your yours yourself
""")
PORTUGUESE_STOP_WORDS = _words("""
    a ao aos aquela aquele as ate com como da das de dela dele deles do dos e ela elas ele eles
    em entre era essa esse esta estao estava este estou eu foi foram ha isso isto ja lhe mais
    mas me meu meus minha minhas muito na nao nas no nos nossa nosso num numa o onde os ou para
    pela pelas pelo pelos por porque pra quais qual quando que quem sao se sem ser seu seus sobre
    sua suas tambem te tem tenho tinha um uma umas uns voce voces
""")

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

# These are words or abbreviations of the other language too, so they say nothing of a text's.
_IN_BOTH = _words("a as ate com do dos era ha me no os se so um")
# Spellings that no Portuguese word has.
_ENGLISH_SPELLING = re.compile(
    r"[kwy]|[gpst]h|ee|oo|ea\b|([bcdfglmnptz])\1|^s[^aeiou]|[bcdfghnptv]$|[bcdfglmprtv]s$"
)
_PORTUGUESE_ACCENT = re.compile("[ãõçáíóúâêô]")
_PORTUGUESE_ENDING = re.compile(r"..(?:[ao]s?|ou|ei|[aei]m|[ai]r|[aeo]is|oes|mente|dades?)$")
_LOWER_CASE_WORD = re.compile(r"(?<![\w@./-])[a-z]{3,}(?![\w@/-])")
# Snowball needs some accents back, and does not join these plurals to their singulars.
_PORTUGUESE_SPELLING = {
    "cao": "ção", "coes": "ção", "oes": "ão", "aes": "ão", "aos": "ão", "ao": "ão",
    "avel": "ável", "aveis": "ável", "ivel": "ível", "iveis": "ível", "encia": "ência",
    "encias": "ência", "ancia": "ância", "ancias": "ância", "ais": "al", "eis": "el", "ns": "m",
}  # fmt: skip
# "pais" and "seis" are no such plurals.
_RESPELLED = re.compile(f"(?<=.)(?!(?<=^.)[ae]is)(?:{'|'.join(_PORTUGUESE_SPELLING)})$")


class _Stemmers(threading.local):
    """A stemmer holds state, and the local gateway runs handlers on threads."""

    def __init__(self) -> None:
        self.english = Stemmer("english", 0)
        self.portuguese = Stemmer("portuguese", 0)


_stemmers = _Stemmers()


def portuguese_lead(plain: str, accented: str) -> int:
    """Above zero for Portuguese, below for English. Names and addresses are no evidence."""
    words = [word for word in plain.casefold().split() if word not in _IN_BOTH]
    lead = sum(map(PORTUGUESE_STOP_WORDS.__contains__, words))
    lead -= sum(map(ENGLISH_STOP_WORDS.__contains__, words))
    if abs(lead) < 3:
        lead += bool(_PORTUGUESE_ACCENT.search(accented))
        lead += sum(map(_spelling_lead, _LOWER_CASE_WORD.findall(plain)))
    return lead


def stems(word: str, lead: int) -> tuple[str, ...]:
    """One stem, unless neither the word nor its text gives its language away."""
    if lead < 0 or _spelling_lead(word) < 0:
        return (english_stem(word),)
    if lead > 0 or _spelling_lead(word) > 0:
        return (portuguese_stem(word),)
    return english_stem(word), portuguese_stem(word)


@lru_cache(maxsize=20_000)
def _spelling_lead(word: str) -> int:
    if not (word.isalpha() and word.isascii()) or _ENGLISH_SPELLING.search(word):
        return -1
    return bool(_PORTUGUESE_ENDING.search(word))


@lru_cache(maxsize=20_000)
def english_stem(word: str) -> str:
    return str(_stemmers.english.stemWord(_IRREGULAR.get(word, word)))


@lru_cache(maxsize=20_000)
def portuguese_stem(word: str) -> str:
    """Marked, so that the stem of "carro" is never taken for an English word."""
    spelled = _RESPELLED.sub(lambda ending: _PORTUGUESE_SPELLING[ending[0]], word)
    return f"~{_stemmers.portuguese.stemWord(spelled)}"
