"""`minicpm-math demo`."""

import sys
from pathlib import Path
from typing import Any

import click

from minicpm_math.cli import options


@click.command("demo")
@click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="The run folder.")
@options.display_options
def command(out: Path | None, **flags: Any) -> int:
    """Watch a scripted swarm, with no model or network.

    The engine, the sandbox and the screens are real; only the words of the model are scripted.

    \b
    Example:
      minicpm-math demo
    """
    from minicpm_math.cli.single import finish
    from minicpm_math.simulator.demo import demo_engine

    watched = not (flags["no_ui"] or flags["as_json"]) and sys.stdout.isatty()
    return finish(demo_engine(out=out, speed=1 if watched else 20), **flags)
