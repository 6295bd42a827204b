"""Which of the scored candidates a reply lists, and in what order."""

import heapq
import math

from memory_api.search.candidates import Candidate
from memory_api.search.ranking import raw_score

# Each copy of a fact that is already chosen keeps this share of its score, so that copies cannot
# push another fact out. A restatement has at least this likeness, and keeps more.
SHARE_OF_A_COPY, SHARE_OF_A_RESTATEMENT, RESTATEMENT_LIKENESS = 0.5, 0.7, 0.88
# Copies are looked for only among this many of the best.
MOST_COMPARED = 60


def choose(
    candidates: list[Candidate], limit: int, threshold: float, *, with_variety: bool = False
) -> list[Candidate]:
    """The best first. A knowledge item is listed once, by its best passage."""
    least = raw_score(threshold)
    ranked = _best_first([each for each in candidates if each.score >= least])
    if with_variety:
        _lower_copies(ranked[:MOST_COMPARED], limit, least)
        ranked = _best_first(ranked)
    once: dict[object, Candidate] = {}
    for each in ranked:
        once.setdefault(each.item or each.number, each)
    return list(once.values())[:limit]


def _best_first(candidates: list[Candidate]) -> list[Candidate]:
    """Of equal memories the newest, and of equal passages the first."""
    return sorted(
        candidates, key=lambda each: (-each.score, each.number if each.item else -each.number)
    )


def _lower_copies(ranked: list[Candidate], limit: int, least: float) -> None:
    """A candidate is compared with those chosen before it only when its own turn comes."""
    chosen: list[Candidate] = []
    waiting = [(-each.score, -each.number, 0, each) for each in ranked]
    while waiting and len(chosen) < limit:
        _, order, compared, each = heapq.heappop(waiting)
        if compared == len(chosen):
            chosen.append(each)
            continue
        share = math.prod(_share_beside(earlier, each) for earlier in chosen[compared:])
        each.score = max(each.score * share, least)
        heapq.heappush(waiting, (-each.score, order, len(chosen), each))


def _share_beside(earlier: Candidate, each: Candidate) -> float:
    # The same "yes" to another question is no copy.
    if (each.user_id, each.previous_turn) != (earlier.user_id, earlier.previous_turn):
        return 1
    if each.text and each.text == earlier.text:
        return SHARE_OF_A_COPY
    return SHARE_OF_A_RESTATEMENT if each.likeness_to(earlier) >= RESTATEMENT_LIKENESS else 1
