"""`minicpm-math browse`: read stored runs."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from minicpm_math.errors import InputError

_EXAMPLES = """\b
Examples:
  minicpm-math browse
  minicpm-math browse RUNS/swarm RUNS/proof-single
  minicpm-math browse RUNS/swarm --blind
"""


@click.command("browse", epilog=_EXAMPLES)
@click.argument("runs", nargs=-1, metavar="[RUN]...", type=click.Path(path_type=Path))
@click.option("--blind", is_flag=True, help="Hide origins and others' grades, to grade proofs.")
@click.option("--grader", default="", metavar="NAME", help="Your name. Default: your login name.")
@click.option("--no-ui", is_flag=True, help="Print the runs, one a line with tabs between fields.")
def command(runs: Sequence[Path], blind: bool, grader: str, no_ui: bool) -> None:
    """Read runs, and compare graded proofs side by side.

    Each RUN is a run's folder, or a folder of runs. With none, all your runs are listed.
    A run that is still being written is followed live.
    """
    from minicpm_math.reading.stored import run_places

    for path in runs:
        if not run_places(path):
            cause = "holds no run" if path.exists() else "does not exist"
            raise InputError(f"{path} {cause}. `minicpm-math browse` alone lists your runs.")
    if no_ui or not (sys.stdin.isatty() and sys.stdout.isatty()):
        _print_runs(runs)
        return
    from minicpm_math.tui.app import browse

    browse(runs, blind=blind, grader=grader.strip())


def _print_runs(paths: Sequence[Path]) -> None:
    from minicpm_math.folders import runs_folder
    from minicpm_math.reading.stored import read_runs
    from minicpm_math.reading.text import printable

    runs = read_runs(paths or [runs_folder()])
    for run in runs:
        fields = [run.started, run.state, run.result, run.damage or run.title]
        line = [*(" ".join(field.split()) for field in fields), str(run.folder.path)]
        click.echo(printable("\t".join(line)))
    if not runs:
        click.echo("No runs yet. `minicpm-math demo` makes one with no model.", err=True)
