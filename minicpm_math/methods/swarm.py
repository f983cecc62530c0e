"""The swarm: provers from different angles, each proof checked, the best failures repaired."""

from collections.abc import Coroutine, Iterable
from typing import Any

from minicpm_math.methods.candidates import Candidate, ranked, submit
from minicpm_math.methods.checking import check
from minicpm_math.methods.crew import Crew
from minicpm_math.methods.drafting import draft, repair, rewritten
from minicpm_math.methods.session import Session
from minicpm_math.runs.records import Outcome

Writing = Coroutine[Any, Any, Candidate | None]


async def prove(session: Session) -> Outcome:
    profile = session.profile
    provers = range(1, profile.provers + session.added + 1)
    checked = await _wave(session, (draft(session, number) for number in provers))

    repaired: set[Candidate] = set()
    # A proof that a person rejects is owed a repair, however many rounds have gone.
    for round_ in range(1, profile.rounds + len(session.rejections) + 1):
        if any(candidate.accepted for candidate in checked):
            break
        flawed = [c for c in ranked(checked) if c.objected and c not in repaired]
        flawed.sort(key=lambda candidate: candidate.id not in session.rejections)
        chosen = flawed[: profile.repairs]
        repaired.update(chosen)
        checked += await _wave(session, (repair(session, c, round_) for c in chosen))

    return submit(next(iter(ranked(checked)), None))


async def _wave(session: Session, writers: Iterable[Writing]) -> list[Candidate]:
    """Write and check side by side. With early stop, the first acceptance ends the wave."""
    checked: list[Candidate] = []
    async with Crew[list[Candidate]]() as crew:
        for writer in writers:
            crew.start(write_and_check(session, writer))
        while crew:
            checked += await crew.next()
            if session.profile.early_stop and any(c.accepted for c in checked):
                break
    return checked


async def write_and_check(session: Session, writer: Writing) -> list[Candidate]:
    if (candidate := await writer) is None:
        return []
    await check(session, candidate)
    too_short = candidate.objected and candidate.notes and candidate.id not in session.rejections
    if too_short and (fuller := await rewritten(session, candidate)):
        return [candidate, await check(session, fuller)]
    return [candidate]
