"""The vote: solvers and coders answer on their own, and the most common answer wins."""

import asyncio
from collections import deque

from minicpm_math.methods.ballots import Tally, coder, solver
from minicpm_math.methods.crew import Crew
from minicpm_math.methods.profile import Profile
from minicpm_math.methods.session import Session
from minicpm_math.methods.vote_policy import Poll, rule_of
from minicpm_math.runs.records import Ballot, Outcome

# A settled vote still counts a sample that ends this soon, since it is already paid for.
_GRACE_S = 0.25


async def solve(session: Session) -> Outcome:
    profile, tally = session.profile, Tally(session)
    coders = profile.coders if profile.coders and await session.can_run_scripts() else 0
    poll = Poll(rule_of(profile), profile.solvers + session.added + coders)
    unstarted = deque(range(1, profile.solvers + 1))
    async with Crew[Ballot]() as crew:
        # An earlier run of this problem may have had room for more solvers than this one.
        while unstarted and f"S{unstarted[0]}" in session.state.calls:
            crew.start(solver(session, unstarted.popleft()))
        added, programs = _start_extras(session, crew, coders)
        while True:
            # A batch saves its idle room for split votes, which are what it ends up waiting for.
            may_spare = session.services.alone or len(tally.votes) > 1
            wanted = poll.wanted(session.places if may_spare else 0)
            missing = wanted - len(crew) + len(programs) if session.purse.affords("solver") else 0
            for _ in range(min(missing, len(unstarted))):
                crew.start(solver(session, unstarted.popleft()))
            # Solvers that a person added are always heard, and coders while they could matter.
            if not crew or (poll.certain and not wanted and not added):
                break
            needed = wanted or added or programs
            ballot = await _next(crew, None if needed else _grace_s(session, tally))
            if ballot is None:
                break
            ballot = await tally.add(ballot)
            poll.add(ballot.bucket, ballot.tokens, reasoned=ballot.call not in programs)
            added.discard(ballot.call)
            programs.discard(ballot.call)
    if wanted and unstarted:
        session.note("The budget ran out before the vote was settled.")
    return tally.outcome()


def _start_extras(session: Session, crew: Crew[Ballot], coders: int) -> tuple[set[str], set[str]]:
    """Start the solvers that a person added, and the coders; give the calls of each."""
    added = [session.profile.solvers + n for n in range(1, session.added + 1)]
    for number in added:
        crew.start(solver(session, number))
    for number in range(1, coders + 1):
        crew.start(coder(session, number))
    return {f"S{n}" for n in added}, {f"C{n}" for n in range(1, coders + 1)}


def _grace_s(session: Session, tally: Tally) -> float:
    """None is given to calls that an earlier run gave up, since waiting would start them again."""
    unheard = session.state.calls.keys() - {ballot.call for ballot in tally.ballots}
    return _GRACE_S * any(session.state.calls[call].finish != "abandoned" for call in unheard)


async def _next(crew: Crew[Ballot], within_s: float | None) -> Ballot | None:
    try:
        async with asyncio.timeout(within_s):
            return await crew.next()
    except TimeoutError:
        return None


def most_calls(profile: Profile) -> dict[str, int]:
    return {"solver": profile.solvers, "coder": profile.coders}
