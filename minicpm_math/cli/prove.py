"""`minicpm-math prove`."""

from typing import Any

import click

from minicpm_math.cli import options


@click.command("prove")
@click.argument("problem")
@options.proof_options
@options.sampling_options
@options.server_options
@options.run_options
def command(problem: str, **flags: Any) -> int:
    """Search for a proof.

    PROBLEM is its text, a file, or - for standard input. Put text in single quotes: between
    double ones, the shell changes whatever follows a $.

    \b
    Examples:
      minicpm-math prove 'Prove that 6 divides $n^3 - n$ for every integer $n$.'
      minicpm-math prove problem.tex --profile deep --base-url http://127.0.0.1:8000/v1
      minicpm-math prove - --json < problem.txt
    """
    from minicpm_math.cli.single import start

    return start("prove", problem, **flags)
