"""Checking a candidate: one verifier screens, the lab tests, and the other verifiers confirm."""

from collections.abc import Sequence

from minicpm_math.inference.prompt import Prompt, prompt, template
from minicpm_math.inference.request import Reply
from minicpm_math.methods.candidates import Candidate, move, record
from minicpm_math.methods.lab import run_lab
from minicpm_math.methods.session import Session
from minicpm_math.methods.verdicts import Reading, objection, read_review
from minicpm_math.runs import events as ev

HUNTS = ("assertions", "falsehoods", "cases")


def hunts_of(number: int, verifiers: int) -> Sequence[str]:
    """What verifier `number` looks for. However few they are, together they hunt everything."""
    if number == verifiers < len(HUNTS):
        return HUNTS[number - 1 :]
    return [HUNTS[(number - 1) % len(HUNTS)]]


async def check(session: Session, candidate: Candidate, verifiers: int | None = None) -> Candidate:
    """Stop at the first objection. Accept only if every verifier passed the proof."""
    verifiers = session.profile.verifiers if verifiers is None else verifiers
    for number in range(1, verifiers + 1):
        if number <= 2:
            move(session, candidate, "screening" if number == 1 else "confirming")
        await review(session, candidate, number, hunts_of(number, verifiers))
        if number == 1 and not candidate.objected:
            await gather_evidence(session, candidate)
        if candidate.objected:
            break
    passes = sum(review.verdict == "pass" for review in candidate.reviews)
    return conclude(session, candidate, passed=0 < verifiers <= passes)


def conclude(session: Session, candidate: Candidate, *, passed: bool) -> Candidate:
    """Give a checked candidate its status. A person's rejection outweighs every review."""
    reason = session.rejections.get(candidate.id)
    if reason is not None and all(review.kind != "user" for review in candidate.reviews):
        objections = (objection(reason or template("user_rejection"), candidate.text),)
        veto = ev.Reviewed(candidate.id, f"{candidate.id}.user", "user", "object", None, objections)
        record(session, candidate, veto)
    candidate.accepted = passed and candidate.whole and not candidate.objected
    stage = "accepted" if candidate.accepted else "rejected" if candidate.objected else "unverified"
    move(session, candidate, stage)
    return candidate


async def review(
    session: Session, candidate: Candidate, number: int, hunts: Sequence[str]
) -> ev.Reviewed:
    """An unreadable review is asked for once more, and then stands as no verdict."""
    call, kind, problem = f"{candidate.id}.v{number}", ", ".join(hunts), session.problem.statement
    reply: Reply | None = None
    reading = Reading("none")
    for name, reminder in ((call, ""), (f"{call}.again", template("verifier_reminder"))):
        asked = _review_prompt(problem, candidate, hunts, reminder)
        reply = await session.ask(
            name, "verifier", asked, subject=candidate.id, detail=kind, model="verifier"
        )
        if reply.whole:
            shown = f"{problem}\n{candidate.evidence}"
            reading = read_review(reply.answer, candidate.text, shown, session.profile.pass_grade)
        if reading.verdict != "none" or reply.finish in ("cancelled", "failed", "skipped"):
            break
    assert reply is not None
    if reply.finish == "skipped":
        session.note(f"{candidate.id} could not be reviewed: the context or budget has no room.")
    found = ev.Reviewed(
        candidate.id, reply.call, kind, reading.verdict, reading.grade, reading.objections
    )
    return record(session, candidate, found)


def _review_prompt(
    problem: str, candidate: Candidate, hunts: Sequence[str], reminder: str
) -> Prompt:
    return prompt(
        "verifier",
        "evidence",
        problem=problem,
        proof=candidate.text,
        evidence=candidate.evidence,
        hunt=" ".join(template(f"hunt_{hunt}") for hunt in hunts),
        reminder=reminder,
    )


async def gather_evidence(session: Session, candidate: Candidate) -> None:
    """Run the lab and an exact check. Only an exact counterexample is an objection."""
    profile = session.profile
    if not (profile.lab or profile.exact_checks) or not await session.can_run_scripts():
        return
    move(session, candidate, "lab")
    if profile.lab:
        candidate.evidence = await run_lab(session, candidate)
    if not profile.exact_checks:
        return
    from minicpm_math.methods.exact import exact_check

    exact = await exact_check(session, candidate.proposed)
    if exact and exact.outcome == "counterexample":
        text = str(prompt("counterexample", claim=exact.claim, detail=exact.detail))
        objections = (objection(text, candidate.text),)
        record(
            session,
            candidate,
            ev.Reviewed(candidate.id, exact.call, "exact", "object", None, objections),
        )
