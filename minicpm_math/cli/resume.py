"""`minicpm-math resume`."""

from pathlib import Path
from typing import Any

import click

from minicpm_math.cli import options


@click.command("resume")
@options.run_argument
@options.proof_options
@options.vote_options
@options.sampling_options
@options.server_options
@options.pace_options
@options.display_options
def command(run: Path, no_ui: bool, as_json: bool, **flags: Any) -> int:
    """Continue a stopped run, from the middle of each call.

    The run keeps its settings. You may give new server addresses or more samples, and must give
    keys again, since runs do not store them. Other changes are refused.

    \b
    Examples:
      minicpm-math resume runs/aime
      minicpm-math resume runs/aime --base-url http://127.0.0.1:8001/v1 -n 32
    """
    from importlib import import_module

    from minicpm_math.cli.single import finish
    from minicpm_math.engine.engine import Engine
    from minicpm_math.runs.folder import RunFolder

    started_by = RunFolder.open(run).info().command
    if started_by in ("bench", "grade", "calibrate"):
        module = import_module(f"minicpm_math.cli.{started_by}")
        return int(module.resume(run, no_ui=no_ui, as_json=as_json, **flags))
    return finish(Engine.resume(run, **flags), no_ui=no_ui, as_json=as_json)
