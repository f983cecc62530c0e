"""`minicpm-math verify`."""

from typing import Any

import click

from minicpm_math.cli import options


@click.command("verify")
@click.argument("problem")
@click.argument("proof")
@options.checking_options
@options.sampling_options
@options.server_options
@options.run_options
def command(problem: str, proof: str, **flags: Any) -> int:
    """Review a proof that you wrote.

    PROBLEM and PROOF are each text, a file, or - for standard input. Each objection comes with the
    passage that it concerns.

    \b
    Examples:
      minicpm-math verify problem.txt my-proof.tex
      minicpm-math verify problem.txt my-proof.tex --verifiers 6 --json
    """
    from minicpm_math.cli.single import start

    return start("prove", problem, proof, **flags)
