"""The swarm: provers from different angles, each proof checked, the best failures repaired."""

from collections import deque
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from functools import partial
from typing import Any

from minicpm_math.methods.candidates import Candidate, ranked, submit
from minicpm_math.methods.checking import check
from minicpm_math.methods.crew import Crew
from minicpm_math.methods.drafting import draft, repair, rewritten
from minicpm_math.methods.session import Session
from minicpm_math.methods.swarm_policy import Doubt
from minicpm_math.runs.records import Outcome


@dataclass(frozen=True, slots=True)
class _Attempt:
    call: str
    write: Callable[[], Coroutine[Any, Any, Candidate | None]]
    urgent: bool = False
    """A person asked for it, so it does not wait its turn."""


async def prove(session: Session) -> Outcome:
    profile, swarm = session.profile, _Swarm(session)
    provers = range(1, profile.provers + session.added + 1)
    await swarm.wave(
        [_Attempt(f"P{n}", partial(draft, session, n), n > profile.provers) for n in provers]
    )
    for round_ in range(1, profile.rounds + 1):
        if swarm.accepted:
            break
        flawed = [c for c in ranked(swarm.checked) if c.objected and c not in swarm.repaired]
        await swarm.wave([swarm.repair(c, round_) for c in flawed[: profile.repairs]])
    return submit(next(iter(ranked(swarm.checked)), None))


class _Swarm:
    def __init__(self, session: Session) -> None:
        self.checked: list[Candidate] = []
        self.repaired: set[Candidate] = set()
        self._session = session
        self._doubt = Doubt(session.profile)
        self._first_answer: str | None = None
        self._waiting: list[_Attempt] = []
        self._unchecked: deque[Candidate] = deque()
        self._writing: set[str] = set()
        self._checks = 0

    @property
    def accepted(self) -> bool:
        return any(candidate.accepted for candidate in self.checked)

    def repair(self, flawed: Candidate, round_: int, *, urgent: bool = False) -> _Attempt:
        self.repaired.add(flawed)
        write = partial(repair, self._session, flawed, round_)
        return _Attempt(f"{flawed.id}.r{round_}", write, urgent)

    async def wave(self, attempts: list[_Attempt]) -> None:
        """Write and check as doubt allows. With early stop, the first acceptance ends the wave."""
        self._waiting = attempts
        async with Crew[None]() as crew:
            if self._doubt.adaptive and not self._doubt.ran_long:
                crew.start(self._watch_lengths())
            while not (self._session.profile.early_stop and self.accepted):
                self._start_work(crew)
                if not (self._writing or self._checks):
                    break
                await crew.next()

    def _start_work(self, crew: Crew[None]) -> None:
        session, doubt = self._session, self._doubt
        while self._unchecked and doubt.may_check(self._checks):
            self._checks += 1
            crew.start(self._check(self._unchecked.popleft()))
        for attempt in list(self._waiting):
            # An earlier run of this problem may have got further than this one has yet.
            begun = attempt.call in session.state.calls
            due = attempt.urgent or doubt.may_write(len(self._writing), self._checks)
            if begun or (due and session.purse.affords("prover")):
                self._waiting.remove(attempt)
                self._writing.add(attempt.call)
                crew.start(self._write(attempt))

    async def _watch_lengths(self) -> None:
        if (tokens := self._session.profile.long_thought) is not None:
            await self._session.until_longer(self._writing, tokens)
            self._doubt.ran_long = True

    async def _write(self, attempt: _Attempt) -> None:
        candidate = await attempt.write()
        if candidate is None:
            self._doubt.failures += 1
        else:
            await self._compare(candidate.answer)
            self._unchecked.append(candidate)
        self._writing.remove(attempt.call)

    async def _compare(self, answer: str | None) -> None:
        first = self._first_answer = self._first_answer or answer
        if first and answer and answer != first and not self._doubt.disagreed:
            self._doubt.disagreed |= not await self._session.same_answer(first, answer)

    async def _check(self, candidate: Candidate) -> None:
        session = self._session
        thought = session.state.calls[candidate.id]
        further = partial(self._doubt.further_reviews, thought.tokens, forced=bool(thought.forced))
        await check(session, candidate, further=further)
        versions = [candidate]
        vetoed = candidate.id in session.rejections
        too_short = candidate.objected and candidate.notes and not vetoed
        if too_short and (fuller := await rewritten(session, candidate)):
            versions.append(await check(session, fuller, further=further))
        self.checked += versions
        self._doubt.failures += not versions[-1].accepted
        # A proof that a person rejects is owed a repair, however many rounds have gone.
        for owed in (c for c in versions if c.id in session.rejections):
            self._waiting.append(self.repair(owed, owed.proposed.round + 1, urgent=True))
        self._checks -= 1
