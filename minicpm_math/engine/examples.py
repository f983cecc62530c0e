"""The example problems that ship with the app."""

from importlib.resources import files
from pathlib import Path

from minicpm_math.runs.records import Mode, Problem

_MODES: tuple[Mode, ...] = ("prove", "solve")


def examples() -> list[tuple[Mode, Problem]]:
    folder = Path(str(files("minicpm_math.examples")))
    return [
        (mode, Problem(path.stem.partition("-")[2], path.read_text(encoding="utf-8").strip()))
        for mode in _MODES
        for path in sorted(folder.glob(f"{mode}-*.txt"))
    ]
