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

    PROBLEM is its text, a file, or - for standard input.

    \b
    Examples:
      minicpm-math prove "Prove that n^3 - n is divisible by 6 for every integer n."
      minicpm-math prove problem.tex --profile deep --base-url http://127.0.0.1:8000/v1
      minicpm-math prove - --json < problem.txt
    """
    from minicpm_math.cli.single import start

    return start("prove", problem, **flags)
