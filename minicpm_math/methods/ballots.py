"""The roles that vote, and the count of their answers."""

from collections import Counter
from dataclasses import replace

from minicpm_math.answers.extract import final_answer
from minicpm_math.inference.prompt import prompt
from minicpm_math.inference.request import Reply
from minicpm_math.methods.drafting import guidance
from minicpm_math.methods.lab import script_in
from minicpm_math.methods.session import Session
from minicpm_math.runs import events as ev
from minicpm_math.runs.records import Ballot, Outcome

_LONGEST_PRINTED_ANSWER = 2000


async def solver(session: Session, number: int) -> Ballot:
    reply = await _ask(session, f"S{number}", "solver", number - 1)
    return _ballot(reply, final_answer(reply.answer) if reply.whole else None, "solver")


async def coder(session: Session, number: int) -> Ballot:
    """Its vote is the last line that its program prints, if the program runs to its end."""
    reply = await _ask(session, f"C{number}", "coder", None)
    answer = None
    if code := script_in(reply.answer):
        result = await session.run_script(reply.call, code)
        printed = result.stdout.strip().rpartition("\n")[2].strip()
        if result.exit == "ok" and 0 < len(printed) <= _LONGEST_PRINTED_ANSWER:
            answer = final_answer(printed) or printed.replace("**", "^")
    return _ballot(reply, answer, "coder")


async def _ask(session: Session, call: str, role: str, sample: int | None) -> Reply:
    asked = prompt(role, problem=session.problem.statement, guidance=guidance(session, call))
    return await session.ask(call, role, asked, sampling=session.sampling(call, sample))


def _ballot(reply: Reply, answer: str | None, role: str) -> Ballot:
    return Ballot(reply.call, answer, None, reply.finish, reply.tokens, reply.forced, role)


class Tally:
    """Ballots in the order in which they finished, with equal answers in one bucket."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._buckets: dict[str, str] = {}
        self.ballots: list[Ballot] = []
        self.votes: Counter[str] = Counter()

    async def add(self, ballot: Ballot) -> Ballot:
        if ballot.answer is not None:
            bucket = await self._bucket(ballot.answer)
            ballot = replace(ballot, bucket=bucket)
            self.votes[bucket] += 1
        self.ballots.append(ballot)
        self._session.emit(ev.VoteCast(ballot))
        return ballot

    async def _bucket(self, answer: str) -> str:
        if answer not in self._buckets:
            self._buckets[answer] = answer
            for bucket in self.votes:
                if await self._session.same_answer(bucket, answer):
                    self._buckets[answer] = bucket
                    break
        return self._buckets[answer]

    @property
    def lead(self) -> int:
        first, second, *_ = [count for _, count in self.votes.most_common(2)] + [0, 0]
        return first - second

    def outcome(self) -> Outcome:
        """Of answers with equally many votes, the first to finish is given, and called a tie."""
        votes = dict(self.votes.most_common())
        return Outcome(
            "answered" if votes else "failed",
            answer=next(iter(votes), None),
            votes=votes,
            tied=bool(votes) and self.lead == 0,
            ballots=tuple(self.ballots),
        )
