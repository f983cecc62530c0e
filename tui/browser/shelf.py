"""Stored problems as the browser lists them. Damage spoils one run, never the list."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from minicpm_math.errors import StorageError
from minicpm_math.evaluation.proof_report import FULL_MARKS
from minicpm_math.reading.dossier import mean_score
from minicpm_math.reading.stored import Run
from minicpm_math.runs.files import digest
from minicpm_math.runs.records import Grade, Outcome, Problem


@dataclass(slots=True)
class Preferences:
    """Choices that last from one of the browser's screens to the next."""

    blind: bool = False
    raw: bool = False
    grader: str = ""


@dataclass(frozen=True, slots=True)
class Entry:
    """One problem of one run. `grades` are those of the submitted proof, or of all samples."""

    run: Run
    problem: Problem
    outcome: Outcome | None
    grades: Sequence[Grade] = ()

    @property
    def key(self) -> str:
        return f"{self.run.folder.path}\n{self.problem.id}"

    @property
    def has_proofs(self) -> bool:
        return self.run.info is not None and self.run.info.mode == "prove"

    @property
    def model_grade(self) -> float | None:
        return mean_score(self.grades, human=False)

    @property
    def human_grade(self) -> float | None:
        return mean_score(self.grades, human=True)

    @property
    def grade(self) -> float | None:
        """A person's grade outranks a model's."""
        return self.model_grade if self.human_grade is None else self.human_grade

    @property
    def accepted_but_wrong(self) -> bool:
        accepted = self.outcome is not None and self.outcome.status == "accepted"
        return accepted and self.grade is not None and self.grade < FULL_MARKS

    def blind_name(self, candidate: str = "") -> str:
        """A label that says nothing of where a proof came from. Sorting by it shuffles."""
        return digest(f"{self.key}\n{candidate}", 5).upper()


def read_entries(runs: Sequence[Run]) -> tuple[list[Entry], list[Run]]:
    """Every problem of `runs`, and the runs that turned out to be damaged."""
    entries: list[Entry] = []
    damaged = [run for run in runs if run.info is None]
    for run in runs:
        try:
            entries += _read_entries(run) if run.info else []
        except StorageError as error:
            damaged.append(Run(run.folder, None, str(error), created=run.created))
    return entries, damaged


def _read_entries(run: Run) -> list[Entry]:
    results = run.folder.results()
    grades = defaultdict(list)
    for grade in run.folder.grades():
        grades[grade.problem].append(grade)
    problems = run.folder.problems()
    if not problems:
        raise StorageError(f"{run.folder.path} is damaged: its problems.jsonl is missing or empty.")
    outcomes = [results.get(problem.id) for problem in problems]
    return [
        Entry(run, problem, outcome, [g for g in grades[problem.id] if _counts(g, outcome)])
        for problem, outcome in zip(problems, outcomes, strict=True)
    ]


def _counts(grade: Grade, outcome: Outcome | None) -> bool:
    if outcome is None:
        return False
    return grade.candidate in ((outcome.candidate,) if outcome.candidate else outcome.finalists)


def natural_order(name: str) -> list[tuple[int, str]]:
    """A sort key that puts P2 before P10."""
    parts = re.findall(r"[0-9]+|[^0-9]+", name.casefold())
    return [(len(part), part) if "0" <= part[0] <= "9" else (0, part) for part in parts]
