"""Running an engine under the live screen, or under progress on stderr."""

import asyncio
import shlex
import signal
import sys
from contextlib import suppress
from pathlib import Path

import click
import orjson

from minicpm_math.cli.progress import show_progress
from minicpm_math.engine.engine import Engine
from minicpm_math.errors import DownloadError, InputError, MiniCPMMathError
from minicpm_math.methods.crew import Crew
from minicpm_math.program import PROGRAM
from minicpm_math.runs.records import Outcome


def drive(engine: Engine, *, no_ui: bool) -> dict[str, Outcome]:
    """Run to the end. If the run stops short, say how to go on before raising."""
    try:
        if no_ui or not (sys.stdin.isatty() and sys.stdout.isatty()):
            return _headless(engine)
        from minicpm_math.tui.app import watch

        results: dict[str, Outcome] = watch(engine)
        return results
    except KeyboardInterrupt:
        # A closed terminal cannot be written to.
        with suppress(OSError):
            click.echo(f"Stopped. {how_to_resume(engine)}".strip(), err=True)
        raise
    except MiniCPMMathError as error:
        if not isinstance(error, InputError) and engine.tokens:
            error.args = (f"{error} {how_to_resume(engine)}".strip(),)
        raise


def how_to_resume(engine: Engine) -> str:
    if engine.job.scripted or not engine.folder.exists():
        return ""
    return f"To go on: {PROGRAM} resume {shlex.quote(str(engine.folder.path))}"


def print_json(result: object) -> None:
    def path(value: object) -> str:
        if isinstance(value, Path):
            return str(value)
        raise TypeError(type(value))

    click.echo(orjson.dumps(result, default=path))


def _headless(engine: Engine) -> dict[str, Outcome]:
    while True:
        try:
            return asyncio.run(_with_progress(engine))
        except asyncio.CancelledError:
            raise KeyboardInterrupt from None
        except DownloadError as error:
            if engine.settings.model or not (sys.stdin.isatty() and sys.stderr.isatty()):
                raise
            _offer_ways_forward(engine, error)


async def _with_progress(engine: Engine) -> dict[str, Outcome]:
    async with Crew[dict[str, Outcome]]() as crew:
        running = crew.start(engine.run())
        crew.start(show_progress(engine))

        def stop() -> None:
            # A second signal must not cut short the saving that the first began.
            if not running.cancelling():
                running.cancel()

        if sys.platform != "win32":
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                # Under nohup, a hang-up is meant to be ignored.
                if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                    asyncio.get_running_loop().add_signal_handler(number, stop)
        return await crew.next()


def _offer_ways_forward(engine: Engine, error: DownloadError) -> None:
    click.echo(f"{error}\n", err=True)
    ways = click.Choice(["server", "model", "demo", "quit"])
    way = click.prompt(
        "Use a server, another model, or the demo?", type=ways, default="quit", err=True
    )
    if way == "server":
        engine.use(url=click.prompt("Its address", err=True))
    elif way == "model":
        engine.use(model=click.prompt("A GGUF repo or file", err=True))
    else:
        if way == "demo":
            from minicpm_math.cli.demo import command

            click.get_current_context().invoke(command)
        raise click.exceptions.Exit(error.exit_status)
