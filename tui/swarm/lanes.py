"""One candidate in its lane's narrow column."""

from collections import Counter
from itertools import groupby

from minicpm_math.runs.state import CandidateState, ProblemState

from ..rows import Row
from .candidates import MARKS, STANDINGS, is_under_way, objection, stage_span


def lane_title(candidate: CandidateState) -> str:
    proposed = candidate.proposed
    if len(proposed.parents) > 1:
        return "merged"
    if proposed.round:
        return f"round {proposed.round}"
    return "expanded" if proposed.parents else "draft"


def _stages(candidate: CandidateState) -> list[str]:
    """A text can go round several times. Of the rounds before the last, only verdicts remain."""
    stages = [stage for stage, _ in groupby(candidate.stages)] or [candidate.stage]
    verdicts = [n for n, stage in enumerate(stages[:-1]) if stage in STANDINGS]
    return [stages[n] for n in verdicts] + stages[verdicts[-1] + 1 if verdicts else 0 :]


def lane_story(
    candidate: CandidateState, state: ProblemState, width: int, *, live: bool
) -> list[Row]:
    stages, moving = _stages(candidate), is_under_way(candidate, state, live=live)
    rows: list[Row] = [
        [stage_span(stage, current=moving and number == len(stages))]
        for number, stage in enumerate(stages, 1)
    ]
    # Counted, because a row of marks could run out of room before an objection.
    if verdicts := Counter(review.verdict for review in candidate.reviews.values()):
        rows.append([(f"{n}{MARKS[v][0]} ", MARKS[v][1]) for v, n in verdicts.items()])
    votes = [
        vote.winner == candidate.id
        for vote in state.comparisons.values()
        if {vote.first, vote.second} == {candidate.id, *candidate.proposed.parents}
    ]
    if votes:
        rows.append([(f"keep: {sum(votes)} of {len(votes)}", "good" if all(votes) else "warn")])
    return rows + objection(candidate, width, 2)
