"""What a run is to do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from minicpm_math.engine.inputs import read_text
from minicpm_math.methods.catalogue import Method
from minicpm_math.runs.records import Mode, Problem

_TITLE_CHARACTERS = 100


@dataclass(frozen=True, slots=True)
class Job:
    command: str
    mode: Mode
    problems: Sequence[Problem]
    title: str
    method: str | None = None
    """By default the vote, or the profile's method of proof."""
    run: Method | None = None
    """The method itself, if it is not in the catalogue."""
    prompts: Mapping[str, str] = field(default_factory=dict)
    """Hashes of the prompts that `run` uses."""
    scripted: bool = False


def single_job(mode: Mode, problem: str | Path, proof: str | Path | None = None) -> Job:
    """Prove or solve one problem, or verify its `proof`. Strings are text, and paths are read."""
    statement = read_text(problem, "problem")
    given = None if proof is None else read_text(proof, "proof")
    title = " ".join(statement[: 4 * _TITLE_CHARACTERS].split())[:_TITLE_CHARACTERS]
    problems = [Problem("problem", statement, proof=given)]
    if given is None:
        return Job(mode, mode, problems, title)
    return Job("verify", "prove", problems, title, "verify")
