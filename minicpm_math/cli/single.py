"""What `prove`, `solve`, `verify` and `demo` share: run one problem and print its result."""

import re
from textwrap import shorten
from typing import Any

import click

from minicpm_math.cli.front import drive, how_to_resume, print_json
from minicpm_math.cli.report import aside
from minicpm_math.engine.engine import Engine
from minicpm_math.engine.inputs import text_or_path
from minicpm_math.engine.job import single_job
from minicpm_math.engine.results import AnswerResult, ProofResult, answer_result, proof_result
from minicpm_math.engine.settings import load_settings
from minicpm_math.errors import InputError
from minicpm_math.reading.text import printable
from minicpm_math.runs.records import Mode

_STATUS = {
    "accepted": "Accepted by the model's checks. That is only evidence: read the proof.",
    "unverified": "Unverified: this did not pass every check.",
    "failed": "Failed: no proof was written.",
}


def start(
    mode: Mode, problem: str, proof: str | None = None, *, no_ui: bool, as_json: bool, **flags: Any
) -> int:
    if problem == proof == "-":
        raise InputError("Only one of PROBLEM and PROOF can come from standard input.")
    for text in (problem, proof or ""):
        if len(re.findall(r"(?<!\\)\$", text)) % 2:
            aside(
                f"This has an unmatched $: {shorten(text, 200)!r}. If the shell has changed it, "
                "stop with Ctrl-C and put it in single quotes."
            )
    job = single_job(mode, text_or_path(problem), None if proof is None else text_or_path(proof))
    return finish(Engine(job, load_settings(**flags)), no_ui=no_ui, as_json=as_json)


def finish(engine: Engine, *, no_ui: bool, as_json: bool) -> int:
    """Run the engine, print the result, and return the exit status."""
    (outcome,) = drive(engine, no_ui=no_ui or as_json).values()
    result = answer_result(engine) if engine.job.mode == "solve" else proof_result(engine)
    if as_json:
        print_json(result)
    elif isinstance(result, AnswerResult):
        _print_answer(result)
    else:
        _print_proof(result, given=engine.job.command == "verify")
    for note in result.notes:
        aside(note)
    if not result.complete:
        aside(f"The run is incomplete. {how_to_resume(engine)}")
    marks = ", steered" * result.steered + ", scripted" * result.scripted
    cost = f"{result.tokens:,} tokens, {result.calls} calls, {result.seconds:,.0f} s"
    aside(f"{cost}{marks}: {result.run}")
    return 0 if result.complete and outcome.status != "failed" else 1


def _print_answer(result: AnswerResult) -> None:
    if result.answer is None:
        aside("Failed: no solver gave an answer. A larger --max-tokens may help.")
        return
    click.echo(printable(result.answer))
    votes = "; ".join(f"{count} for {answer}" for answer, count in result.votes.items())
    aside(
        f"A tie, so this is only the first to finish. Votes: {votes}"
        if result.tied
        else f"Votes: {votes}"
    )


def _print_proof(result: ProofResult, *, given: bool) -> None:
    parts = [] if given or result.proof is None else [result.proof, "---"]
    parts.append("Scripted demo. " * result.scripted + _STATUS[result.status])
    for review in result.reviews:
        verdict = {"pass": "passed", "object": "objected", "none": "no verdict"}[review.verdict]
        grade = "" if review.grade is None else f", {review.grade:g}/7"
        lines = [f"Check for {review.kind}: {verdict}{grade}"]
        for objection in review.objections:
            if objection.span and result.proof:
                line = result.proof.count("\n", 0, objection.span[0]) + 1
                lines.append(f"  Line {line}: > {' '.join(objection.quote.split())}")
            lines += [f"  {text}" for text in objection.text.splitlines()]
        parts.append("\n".join(lines))
    click.echo(printable("\n\n".join(parts)))
