"""The vote: solvers and coders answer on their own, and the most common answer wins."""

from minicpm_math.methods.ballots import Tally, coder, solver
from minicpm_math.methods.crew import Crew
from minicpm_math.methods.session import Session
from minicpm_math.runs.records import Ballot, Outcome


async def solve(session: Session) -> Outcome:
    profile, tally = session.profile, Tally(session)
    coders = profile.coders if profile.coders and await session.can_run_scripts() else 0
    async with Crew[Ballot]() as crew:
        for number in range(1, profile.solvers + session.added + 1):
            crew.start(solver(session, number))
        for number in range(1, coders + 1):
            crew.start(coder(session, number))
        while crew and not (profile.early_stop and tally.lead > len(crew)):
            await tally.add(await crew.next())
    return tally.outcome()
