"""How well each candidate answers a query. Run `make bench` after changing it."""

import re
from collections import defaultdict
from typing import NamedTuple

from memory_api.config.settings import settings
from memory_api.search.candidates import Candidate
from memory_api.search.ranking import Query

# What words count for, beside the cosine. A short text's vector says nearly all that it holds, and
# one shared word would mislead. A longer text's is a blur, so the weight grows with its size.
LEAST_WORD_WEIGHT, MOST_WORD_WEIGHT, SIZE_OF_A_LONG_TEXT = 0.15, 0.9, 120
# A vector cannot tell ERR_CONN_42 from ERR_CONN_43.
IDENTIFIER_WEIGHT = 1.25
# A text with this much of the query's words answers it, however little it is like it.
ENOUGH_WORDS = 0.5
# Once a query has proved to be about something stored, a text needs only this share of
# EMBEDDING_LEAST_SIMILARITY, and this share of the best cosine.
SHARE_OF_LEAST, SHARE_OF_BEST = 0.5, 0.4
WORKING_BOOST = 1.5
# For a text from the period that the query names. A short fact needs this share of the best score,
# or each of today's chores would outrank the answer.
PERIOD_LIFT, SHARE_FOR_A_LIFT = 1.8, 0.6
# Such a text needs only this share of EMBEDDING_LEAST_SIMILARITY.
LENIENCE_IN_A_PERIOD = 0.8
# For a question that asks for nothing but its period.
WHOLE_PERIOD_BONUS = 2
# An answer often has none of the words of the question before it. So each of the best turns gives
# a share of its score to the next and the previous turn, and the best to its whole session.
BEST_TURNS, TO_NEXT, TO_PREVIOUS, TO_SESSION = 10, 0.3, 0.15, 0.8
# The later facts that are most like the best one may have replaced it, and get these shares of its
# score. One from another time that tells of a change needs to be less like it.
SHARES_OF_UPDATES, LEAST_UPDATE_LIKENESS, FOR_TELLING_OF_A_CHANGE = (0.97, 0.85), 0.3, 0.2
# A longer text says several things, so it is a little like many that do not replace it.
SIZE_OF_ONE_FACT, LEAST_LIKENESS_OF_LONGER = 100, 0.7
ANOTHER_TIME_SECONDS, LEAST_OF_A_CHANGE = 3600, 0.15
_CHANGE = re.compile(
    r"\b(?:now|no longer|any ?more|instead|these days|new|old|former|since|moved?|switch\w*"
    r"|swapp?\w*|chang\w+|replac\w+|migrat\w+|upgrad\w+|renam\w+|dropped|stopped|quit|left|leaving"
    r"|started|began|joined|became|promoted|t(?:ook|aken) (?:up|over)|g(?:ave|iven) up|cancell?ed"
    r"|sold|traded|retired|ended|raised|lowered|increased|reduced)\b",
    re.IGNORECASE,
)


class Hints(NamedTuple):
    """They lift results and add some, and never remove one."""

    prefers_working: bool = False
    wants_whole_period: bool = False


def score(candidates: list[Candidate], query: Query, hints: Hints) -> list[Candidate]:
    """Sets each one's `score`, and returns those that are worth listing."""
    names_something = _has_identifier(candidates, query)
    for each in candidates:
        each.score = _own_score(each, names_something)
    best = max(candidates, key=lambda each: (each.score, each.number), default=None)
    if query.meaning:
        _drop_the_unrelated(candidates)
    # Several near misses would together outrank the one exact match.
    shares_scores = query.meaning and not names_something
    if shares_scores and best and best.score:
        _bring_updates(candidates, best)
    least_lifted = SHARE_FOR_A_LIFT * best.score if best and query.meaning else 0
    for each in candidates:
        if each.is_in_period:
            is_far_behind = each.size <= SIZE_OF_ONE_FACT and each.score < least_lifted
            each.score *= 1 if is_far_behind else PERIOD_LIFT
            each.score += WHOLE_PERIOD_BONUS * hints.wants_whole_period
        if each.is_working and hints.prefers_working:
            each.score *= WORKING_BOOST
    if shares_scores:
        _share_within_sessions(candidates)
    return [each for each in candidates if each.score > 0]


def _has_identifier(candidates: list[Candidate], query: Query) -> bool:
    """Whether one of the query's is in some candidate. A long text, not at hand, may have it."""
    return any(
        each.words and (each.text is None or identifier in each.text.lower())
        for identifier in query.identifiers
        for each in candidates
    )


def _own_score(each: Candidate, by_identifier: bool) -> float:
    if each.cosine is None:
        return each.words
    by_size = max(min((each.size / SIZE_OF_A_LONG_TEXT) ** 2, MOST_WORD_WEIGHT), LEAST_WORD_WEIGHT)
    return max(each.cosine, 0) + (IDENTIFIER_WEIGHT if by_identifier else by_size) * each.words


def _drop_the_unrelated(candidates: list[Candidate]) -> None:
    least = settings().embedding_least_similarity
    is_answered = any(
        each.score >= least * (LENIENCE_IN_A_PERIOD if each.is_in_period else 1)
        or each.words >= ENOUGH_WORDS
        or (each.words and each.cosine is None)
        for each in candidates
    )
    best = max((each.cosine or 0 for each in candidates), default=0)
    enough = max(SHARE_OF_LEAST * least, SHARE_OF_BEST * best)
    for each in candidates:
        if not (is_answered and (each.words or (each.cosine or 0) >= enough)):
            each.score = 0


def _bring_updates(candidates: list[Candidate], best: Candidate) -> None:
    is_one_fact = best.size <= SIZE_OF_ONE_FACT
    if not best.text or best.is_in_period or (best.session_id and not is_one_fact):
        return
    likeness = {}
    for each in candidates:
        later_by = each.created_at - best.created_at
        if each.text and each.user_id == best.user_id and later_by > 0:
            likeness[each] = each.likeness_to(best)
            may_be_a_change = (
                later_by > ANOTHER_TIME_SECONDS and likeness[each] >= LEAST_OF_A_CHANGE
            )
            if may_be_a_change and _CHANGE.search(each.text):
                likeness[each] += FOR_TELLING_OF_A_CHANGE
    likeliest = sorted(likeness, key=lambda each: (likeness[each], each.number), reverse=True)
    least = LEAST_UPDATE_LIKENESS if is_one_fact else LEAST_LIKENESS_OF_LONGER
    for each, share in zip(likeliest, SHARES_OF_UPDATES, strict=False):
        if likeness[each] >= least:
            each.score = max(each.score, share * best.score)


def _share_within_sessions(candidates: list[Candidate]) -> None:
    best_first = sorted(candidates, key=lambda each: (each.score, each.number), reverse=True)
    helped: dict[int | None, float] = defaultdict(float)
    for each in best_first[:BEST_TURNS]:
        helped[each.next_turn] += TO_NEXT * each.score
        helped[each.previous_turn] += TO_PREVIOUS * each.score
    best_of: dict[tuple[str | None, str], float] = {}
    for each in best_first:
        if each.session_id is not None and (each.score or helped[each.number]):
            best = best_of.setdefault((each.user_id, each.session_id), each.score)
            # Scaled so that no turn gets less than its own score.
            shared = (each.score + helped[each.number] + TO_SESSION * best) / (1 + TO_SESSION)
            each.helped_by_session, each.score = shared > each.score * 1.001, shared
