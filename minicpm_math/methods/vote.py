"""The vote: solvers and coders answer on their own, and the most common answer wins."""

from collections import deque

from minicpm_math.methods.ballots import Tally, coder, solver
from minicpm_math.methods.crew import Crew
from minicpm_math.methods.session import Session
from minicpm_math.methods.vote_policy import Poll, rule_of
from minicpm_math.runs.records import Ballot, Outcome


async def solve(session: Session) -> Outcome:
    profile, tally = session.profile, Tally(session)
    coders = profile.coders if profile.coders and await session.can_run_scripts() else 0
    poll = Poll(rule_of(profile), profile.solvers + session.added + coders)
    unstarted = deque(range(1, profile.solvers + 1))
    added = range(profile.solvers + 1, profile.solvers + session.added + 1)

    def unheard() -> bool:
        """Solvers that a person added are always heard, and coders while they could matter."""
        heard = {ballot.call for ballot in tally.ballots}
        programs = range(1, 1 if poll.certain else coders + 1)
        return not heard >= {*(f"S{n}" for n in added), *(f"C{n}" for n in programs)}

    async with Crew[Ballot]() as crew:
        # An earlier run of this problem may have had room for more solvers than this one.
        while unstarted and f"S{unstarted[0]}" in session.state.calls:
            crew.start(solver(session, unstarted.popleft()))
        for number in added:
            crew.start(solver(session, number))
        for number in range(1, coders + 1):
            crew.start(coder(session, number))
        while True:
            wanted = poll.wanted(session.places)
            programs = coders - sum(ballot.role == "coder" for ballot in tally.ballots)
            while unstarted and len(crew) - programs < wanted and session.purse.affords("solver"):
                crew.start(solver(session, unstarted.popleft()))
            if not crew or not (wanted or unheard()):
                break
            ballot = await tally.add(await crew.next())
            poll.add(ballot.bucket, ballot.tokens, reasoned=ballot.role == "solver")
    if wanted and unstarted:
        session.note("The budget ran out before the vote was settled.")
    return tally.outcome()
