"""How long a list of runs takes, in a real pseudo-terminal. Writes results/browsing.md."""

import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import orjson
from measuring import publish, table
from screens_terminal import Terminal

from minicpm_math.runs.folder import RunInfo

REPEATS = 3
OURS = "from minicpm_math.cli.main import main; main()"
# What a Textual app would usually do, given the same runs already summed up in the same way.
BASELINE = """
import sys
from pathlib import Path
from rich.text import Text
from textual.app import App
from textual.widgets import DataTable, Footer
from minicpm_math.reading.stored import read_runs

class Plain(App):
    def compose(self):
        table = DataTable()
        table.add_columns("Started", "Title", "Model", "Method", "State", "Result", "Tokens")
        for r in read_runs([Path(sys.argv[2])]):
            cells = r.started, r.title, r.models, r.info.method, r.state, r.result, r.info.tokens
            table.add_row(*(Text(str(cell)) for cell in cells))
        yield table
        yield Footer()

Plain().run()
"""


def write_runs(folder: Path, count: int) -> None:
    for number in range(count):
        created = time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime(1.79e9 + number * 600))
        title = f"Prove that n^{number} - n is even for every whole number n."
        info = RunInfo("prove", "prove", "swarm", title, created, statuses={"accepted": 1})
        (folder / f"run-{number}").mkdir(parents=True)
        (folder / f"run-{number}" / "run.json").write_bytes(orjson.dumps(info))


def measure(program: str, folder: Path) -> tuple[float, float]:
    """Wall and CPU seconds from starting the process to the first run on the screen."""
    walls, cpus = [], []
    for _ in range(REPEATS):
        command = [sys.executable, "-c", program, "browse", str(folder)]
        with Terminal(command, {"MINICPM_MATH_CONFIG": str(folder / "config.toml")}) as terminal:
            terminal.wait_for("is even")
            walls.append(time.perf_counter() - terminal.started)
            cpus.append(terminal.cpu_seconds())
    return median(walls), median(cpus)


def main() -> None:
    rows = []
    with TemporaryDirectory() as scratch:
        for count in (2, 1_000, 10_000):
            folder = Path(scratch) / str(count)
            write_runs(folder, count)
            figures = [*measure(OURS, folder), *measure(BASELINE, folder)]
            rows.append([f"{count:,}", *(f"{seconds:.2f}" for seconds in figures)])
    heading = ["Runs", "Ours, wall s", "Ours, CPU s", "DataTable, wall s", "DataTable, CPU s"]
    report = (
        "# Listing runs\n\nMeasured on generated runs, in a pseudo-terminal at 200x50: the time "
        "from starting `minicpm-math browse` to the list on the screen, Python's start and all "
        f"imports included. Median of {REPEATS}. The target is 1,000 runs in under 1 s. The "
        "baseline puts the same rows in Textual's `DataTable`.\n\n"
    )
    publish("browsing", report + table(heading, rows), "python eval/benchmarks/browsing.py")


if __name__ == "__main__":
    main()
