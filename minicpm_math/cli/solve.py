"""`minicpm-math solve`."""

from typing import Any

import click

from minicpm_math.cli import options


@click.command("solve")
@click.argument("problem")
@options.vote_options
@options.sampling_options
@options.server_options
@options.run_options
def command(problem: str, **flags: Any) -> int:
    """Vote on a final answer.

    PROBLEM is its text, a file, or - for standard input. The answer alone goes to standard output.

    \b
    Examples:
      minicpm-math solve 'How many positive divisors does 2520 have?'
      minicpm-math solve problem.txt -n 8 --coders 2 --json
    """
    from minicpm_math.cli.single import start

    return start("solve", problem, **flags)
