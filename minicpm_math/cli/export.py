"""`minicpm-math export`: a run's proofs as a web page, Markdown or LaTeX."""

from pathlib import Path

import click

from minicpm_math.cli import options
from minicpm_math.errors import InputError

_EXAMPLES = """\b
Examples:
  minicpm-math export RUN -o proof.html
  minicpm-math export RUN --ids PB-Basic-003 --candidate P2 -o proof.tex
  minicpm-math export RUN | less
"""


@click.command("export", epilog=_EXAMPLES)
@options.run_argument
@click.option("-o", "--out", type=click.Path(dir_okay=False, path_type=Path), help="File to write.")
@click.option(
    "--format",
    "format_name",
    type=click.Choice(["html", "markdown", "latex"]),
    help="Default: by the file's ending, or Markdown on stdout.",
)
@click.option("--ids", help="Problems to export, separated by commas. Default: all with a proof.")
@click.option("--candidate", metavar="ID", help="A proof such as P2. Default: the one submitted.")
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
def command(
    run: Path,
    out: Path | None,
    format_name: str | None,
    ids: str | None,
    candidate: str | None,
    force: bool,
) -> None:
    """Export a run's proofs as a web page, Markdown or LaTeX.

    The web page works offline, typesets the mathematics and includes the evidence.
    """
    from minicpm_math.reading.dossier import select_dossiers
    from minicpm_math.reading.export import FORMATS, format_of, save
    from minicpm_math.runs.folder import RunFolder

    kind = format_of(out) if out and not format_name else FORMATS[format_name or "markdown"]
    if out and out.exists() and not force:
        raise InputError(f"{out} already exists. Choose another name, or replace it with --force.")
    names = [name.strip() for name in (ids or "").split(",") if name.strip()]
    folder = RunFolder.open(run)
    dossiers = select_dossiers(folder, names, candidate)
    document = kind.write(dossiers)
    if out:
        save(document, out, replace=force)
    else:
        click.echo(document.encode(), nl=False)
    asked = len(set(names) or folder.problems())
    click.echo(f"Exported {len(dossiers)} of {asked} problems to {out or 'stdout'}.", err=True)
