"""The `minicpm-math` command. Each subcommand is the module of the same name."""

import sys
from importlib import import_module
from typing import Any

import click

from minicpm_math import __version__
from minicpm_math.cli.options import server_options
from minicpm_math.errors import InputError, MiniCPMMathError

INTERRUPTED = 130

SECTIONS = {
    "One problem": ("prove", "solve", "verify", "demo"),
    "Runs": ("resume", "browse", "export"),
    "Measuring": ("bench", "score", "grade", "report", "calibrate", "replay"),
    "Set-up": ("check", "serve", "cache", "completion"),
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for names in SECTIONS.values() for name in names]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"minicpm_math.cli.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for section, names in SECTIONS.items():
            commands = {name: self.get_command(ctx, name) for name in names}
            with formatter.section(section):
                formatter.write_dl(
                    [(f"{n:10}", c.get_short_help_str(64)) for n, c in commands.items() if c]
                )


@click.command(
    cls=Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="minicpm-math")
@server_options
@click.pass_context
def commands(ctx: click.Context, /, **flags: Any) -> None:
    """Make a small local model prove olympiad problems and answer contest problems.

    With no command, this opens the home screen.

    \b
    Examples:
      minicpm-math demo
      minicpm-math prove "Prove that n^3 - n is divisible by 6 for every integer n."
      minicpm-math bench aime25 --base-url http://127.0.0.1:8000/v1 --no-ui
    """
    if ctx.invoked_subcommand is not None:
        if any(flags.values()):
            raise InputError(
                f"Put options after the command: minicpm-math {ctx.invoked_subcommand} ..."
            )
    elif sys.stdin.isatty() and sys.stdout.isatty():
        from minicpm_math.tui.app import run_home

        run_home(flags)
    else:
        click.echo(ctx.get_help())


def run(command: click.Command, name: str | None = None) -> None:
    """Run a command, and turn its failure into a message and an exit status."""
    try:
        status = command.main(prog_name=name, standalone_mode=False)
    except click.ClickException as error:
        error.show()
        status = error.exit_code
    except MiniCPMMathError as error:
        from minicpm_math.reading.text import printable

        click.echo(f"Error: {printable(str(error))}", err=True)
        status = error.exit_status
    except (click.Abort, KeyboardInterrupt):
        status = INTERRUPTED
    sys.exit(status or 0)


def main() -> None:
    run(commands, "minicpm-math")
