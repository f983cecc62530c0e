"""What a method has found, so that running it again does not journal the same things twice."""

from collections import Counter

from minicpm_math.runs import events as ev

Finding = (
    ev.CandidateProposed
    | ev.CandidateMoved
    | ev.Reviewed
    | ev.ExactChecked
    | ev.Compared
    | ev.VoteCast
    | ev.Noted
)


class Findings:
    """Kept by candidate, since proposing a candidate again wipes its stages and reviews."""

    def __init__(self) -> None:
        self._journalled: dict[str | None, Counter[Finding]] = {}
        self._expected: dict[str | None, Counter[Finding]] = {}
        self._rest_on_failure = False

    def fold(self, event: ev.Event) -> None:
        """Call this for each event of the journal, old or new."""
        if isinstance(event, ev.CallFinished):
            self._rest_on_failure |= event.finish == "failed"
        elif isinstance(event, Finding):
            if isinstance(event, ev.CandidateProposed):
                self._journalled.pop(event.candidate, None)
            self._journalled.setdefault(_candidate(event), Counter())[event] += 1

    def rewind(self) -> None:
        """The method starts from the top. What it made of a failed call, it must find afresh."""
        journalled = {} if self._rest_on_failure else self._journalled
        self._expected = {name: found.copy() for name, found in journalled.items()}

    def is_news(self, finding: Finding) -> bool:
        expected = self._expected.get(_candidate(finding), Counter())
        if expected[finding] > 0:
            expected[finding] -= 1
            return False
        if isinstance(finding, ev.CandidateProposed):
            expected.clear()
        elif isinstance(finding, ev.CandidateMoved):
            # It has taken another path, and must not be left at this stage.
            for stage in [found for found in expected if isinstance(found, ev.CandidateMoved)]:
                del expected[stage]
        return True


def _candidate(finding: Finding) -> str | None:
    return getattr(finding, "candidate", None)
