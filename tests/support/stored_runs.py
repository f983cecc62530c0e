"""Small finished runs, written straight to disk, for tests of whatever reads them."""

from collections import Counter
from dataclasses import replace

from minicpm_math.runs import events as ev
from minicpm_math.runs.folder import RunFolder, RunInfo, ServerInfo
from minicpm_math.runs.journal import JournalWriter
from minicpm_math.runs.records import Grade, Message, Objection, Outcome, Problem, proof_digest

HOSTILE = "[ABC] [/2] [0,1) [@click=app.quit] \x1b[31m <script>alert(1)</script> 数学"

STEPS = "".join(f"Step {n}. We have $a_{{{n}}} \\le {n}^2$ by induction.\n\n" for n in range(1, 41))
FLAW = "so $n^2 + n$ is obviously odd"
FIRST_TRY = f"**Claim.** The number $n^2 + n$ is even.\n\n{STEPS}Finally, {FLAW}. Done."
REPAIR = FIRST_TRY.replace("obviously odd", "a product of neighbours")
SQUARES = Problem(
    "squares",
    r"Prove that $2 \mid n^2 + n$ for every $n \in \mathbb{Z}$.",
    reference=r"One of $n$ and $n+1$ is even, so $\frac{n(n+1)}{2}$ is whole.",
)
PRIMES = Problem("primes", "Prove that there are infinitely many primes.")
ANGLES = Problem("angles", r"Prove that the angles of $\triangle ABC$ sum to $180^\circ$.")


def call(name, role, subject, tokens):
    return [
        ev.CallQueued(name, role, (Message("user", f"Act as a {role}."),), subject=subject),
        ev.CallStarted(name, "http://127.0.0.1:1/v1", 50, 9000),
        ev.TextArrived(name, "answer", f"What {name} wrote.", tokens),
        ev.CallFinished(name, "stop"),
    ]


def repaired(first=FIRST_TRY, second=REPAIR, flaw=FLAW, remark="It is even, as $n=1$ shows."):
    """P1 is objected to, and its repair R1 is tested and accepted."""
    start = first.index(flaw)
    objection = Objection(remark, flaw, (start, start + len(flaw)))
    return [
        *call("P1", "prover", "P1", 6000),
        ev.CandidateProposed("P1", first, "P1"),
        *call("P1.V1", "verifier", "P1", 1000),
        ev.Reviewed("P1", "P1.V1", "false steps", "object", 2, (objection,)),
        ev.CandidateMoved("P1", "rejected"),
        *call("R1", "refiner", "R1", 1500),
        ev.CandidateProposed("R1", second, "R1", ("P1",), 1),
        *call("R1.L", "lab", "R1", 500),
        ev.ScriptStarted("R1.L", "print('PASS n < 100')"),
        ev.ScriptFinished("R1.L", "PASS n < 100\n", "PASS n < 100\n", "ok", 0.1),
        *call("R1.V1", "verifier", "R1", 1000),
        ev.Reviewed("R1", "R1.V1", "false steps", "pass", 7),
        ev.CandidateMoved("R1", "accepted"),
        ev.ProblemFinished(Outcome("accepted", second, "R1", tokens=10000, calls=5, seconds=60)),
    ]


def single(proof):
    return [
        *call("P1", "prover", "P1", 2000),
        ev.CandidateProposed("P1", proof, "P1"),
        ev.ProblemFinished(Outcome("unverified", proof, "P1", tokens=2000, calls=1, seconds=9)),
    ]


def write_run(path, histories, grades=(), **info):
    """`histories` maps each problem to its events, the last of which finishes it."""
    folder = RunFolder(path)
    (path / "journal").mkdir(parents=True)
    folder.write_problems(histories)
    for problem, events in histories.items():
        writer = JournalWriter(folder.journal_path(problem.id), 0)
        for second, event in enumerate([ev.ProblemOpened(problem.id, "swarm"), *events]):
            writer.append(event, second * 2)
        texts = {e.candidate: e.text for e in events if isinstance(e, ev.CandidateProposed)}
        digests = {name: proof_digest(text) for name, text in texts.items()}
        folder.add_result(problem.id, replace(events[-1].outcome, digests=digests))
    for grade in grades:
        folder.add_grade(grade)
    outcomes = folder.results().values()
    fields = {
        "command": "bench",
        "mode": "prove",
        "method": "swarm",
        "title": path.name,
        "created": "2026-10-08T12:00:00+00:00",
        "servers": (ServerInfo("http://127.0.0.1:1/v1", "test-model"),),
        "state": "finished",
        "problems": len(histories),
        "statuses": dict(Counter(outcome.status for outcome in outcomes)),
        "tokens": sum(outcome.tokens for outcome in outcomes),
    }
    folder.write_info(RunInfo(**fields | info))
    return folder


def swarm_run(path):
    histories = {SQUARES: repaired(), PRIMES: repaired(), ANGLES: single("Draw a parallel.")}
    grades = [
        Grade("squares", "R1", "judge-model", 7, "Complete."),
        Grade("primes", "R1", "judge-model", 1, "It proves something else."),
    ]
    return write_run(path, histories, grades)


def samples_run(path):
    histories = {SQUARES: single("Check both parities."), PRIMES: single("Multiply and add 1.")}
    grades = [Grade("squares", "P1", "judge-model", 5, "The cases are not shown.")]
    return write_run(path, histories, grades, method="samples", created="2026-10-07T12:00:00+00:00")
