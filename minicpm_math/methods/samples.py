"""Independent provers with nothing after them: the single-call baseline for proofs."""

from dataclasses import replace

from minicpm_math.inference.request import Reply
from minicpm_math.methods.candidates import Candidate, propose, submit
from minicpm_math.methods.crew import Crew
from minicpm_math.methods.drafting import attempt
from minicpm_math.methods.session import Session
from minicpm_math.runs.records import Ballot, Outcome


async def sample_proofs(session: Session) -> Outcome:
    """A sample that was cut off has a ballot but no candidate: it submitted nothing."""
    ballots: list[Ballot] = []
    written: list[Candidate] = []
    async with Crew[Reply]() as crew:
        for number in range(1, session.profile.provers + 1):
            crew.start(attempt(session, number))
        while crew:
            reply = await crew.next()
            ballots.append(
                Ballot(reply.call, None, None, reply.finish, reply.tokens, reply.forced, "prover")
            )
            if reply.whole:
                written.append(propose(session, reply.call, reply.answer, reply.call))
    return replace(submit(next(iter(written), None), written), ballots=tuple(ballots))
