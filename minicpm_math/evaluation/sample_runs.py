"""Samples from a run folder. Its results list every ballot, so no transcript is read."""

from collections.abc import Mapping
from pathlib import Path

from minicpm_math.errors import InputError
from minicpm_math.evaluation.problem_sets import load_problems
from minicpm_math.evaluation.samples import Entry, Sample, SampledProblem, SampleSet, SavedSamples
from minicpm_math.evaluation.tables import SUFFIXES
from minicpm_math.runs.files import digest
from minicpm_math.runs.folder import RunFolder
from minicpm_math.runs.records import Ballot


def read_run(run: RunFolder, name: str, golds: Mapping[str, str], saved: SavedSamples) -> None:
    """Add the run to `saved`. `golds` gives answers, by statement, to problems that have none."""
    results, problems = run.results(), run.problems()
    sets: dict[str, SampleSet] = {}
    without_gold = disputed = 0
    for problem in (problem for problem in problems if problem.id in results):
        outcome, given = results[problem.id], golds.get(problem.statement)
        if (gold := problem.answer or given) is None:
            without_gold += 1
            continue
        disputed += given not in (None, gold)
        source = sets.setdefault(problem.group, SampleSet(name, problem.group))
        source.early_stop |= outcome.early_stop
        samples = [_sample(ballot, order) for order, ballot in enumerate(outcome.ballots)]
        unlisted = outcome.missing - sum(ballot.finish == "failed" for ballot in outcome.ballots)
        samples += [Sample(None, "missing") for _ in range(unlisted)]
        source.problems.append(SampledProblem(problem.id, gold, digest(problem.statement), samples))
        saved.entries.append(Entry(source, source.problems[-1]))
    saved.sets += sets.values()
    counts = {
        f"unfinished problems, left out (`minicpm-math resume {run.path}` ends them)": sum(
            problem.id not in results for problem in problems
        ),
        "problems without a gold answer, left out (--data can supply them)": without_gold,
        "gold answers that the data folder spells otherwise (the run's are used)": disputed,
        "problems that a person steered": sum(outcome.steered for outcome in results.values()),
    }
    saved.notes += [f"{name}: {what}: {count:,}." for what, count in counts.items() if count]
    if run.info().scripted:
        saved.notes.append(f"{name}: scripted. No model wrote these samples.")


def read_golds(data: Path, saved: SavedSamples) -> dict[str, str]:
    """Gold answers by statement. The folder is optional, so its faults are only noted."""
    if not data.exists():
        saved.notes.append(f"{data} does not exist. The runs' own gold answers are used.")
        return {}
    golds: dict[str, str] = {}
    for path in sorted(data.iterdir()) if data.is_dir() else [data]:
        if path.suffix.lower() in SUFFIXES:
            try:
                golds |= {p.statement: p.answer for p in load_problems(path) if p.answer}
            except InputError as fault:
                saved.notes.append(f"Not used for gold answers: {str(fault).splitlines()[0]}")
    return golds


def _sample(ballot: Ballot, order: int) -> Sample:
    sample = Sample(ballot.answer, "finished", ballot.tokens, order)
    sample.vote_only = ballot.role == "coder"
    if ballot.finish not in ("stop", "length", "loop"):
        sample.ending, sample.votes = "missing", False
    elif ballot.forced or ballot.finish != "stop":
        sample.ending = "limit"
    return sample
