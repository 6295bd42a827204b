"""Which of the scored candidates a reply lists, and in what order."""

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


def _lower_copies(rest: list[Candidate], limit: int, least: float) -> None:
    for _ in range(min(limit, len(rest))):
        chosen, *rest = _best_first(rest)
        for each in rest:
            # Two texts' vectors can be alike only if they are about as near the query.
            may_be_alike = abs((each.cosine or 0) - (chosen.cosine or 0)) < 0.2
            if each.user_id != chosen.user_id or not may_be_alike:
                continue
            if each.text and each.text == chosen.text:
                each.score = max(each.score * SHARE_OF_A_COPY, least)
            elif each.likeness_to(chosen) >= RESTATEMENT_LIKENESS:
                each.score = max(each.score * SHARE_OF_A_RESTATEMENT, least)
