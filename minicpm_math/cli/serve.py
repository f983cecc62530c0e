"""`minicpm-math serve`: keep the embedded server up between runs."""

import click

_EXAMPLES = """\b
Examples:
  minicpm-math serve
  minicpm-math serve --model Caldalis/MiniCPM5-2B-Math-GGUF:Q4_K_M --port 8080
  minicpm-math serve --model ./my-model.gguf --context 32768
"""


@click.command("serve", epilog=_EXAMPLES)
@click.option("--model", metavar="NAME", help="A GGUF repo or file, or a Llama-layout model.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="Default: a free one."
)
@click.option(
    "--context",
    type=click.IntRange(min=256),
    metavar="N",
    help="The most tokens for one call. Default: the model's whole context, if it fits.",
)
def command(model: str | None, port: int, context: int | None) -> None:
    """Keep the embedded server up, so that runs start at once.

    It prints its address, and listens on this computer only. Other commands find it by
    themselves. Ctrl-C stops it.
    """
    import asyncio

    from minicpm_math.engine.settings import load_settings

    asyncio.run(_serve(load_settings(model=model).model, port, context))


async def _serve(model: str | None, port: int, context: int | None) -> None:
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    from minicpm_math.engine.engine import Progress
    from minicpm_math.inference.discovery import Announcement, announced
    from minicpm_math.inference.embedded.server import EmbeddedServer
    from minicpm_math.reading.text import printable

    console, said = Console(stderr=True), ""
    with Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False) as live:

        def show(step: str, done: int, total: int) -> None:
            nonlocal said
            line = Text(printable(str(Progress(step, done, total))))
            if console.is_terminal:
                live.update(line if total else "", refresh=True)
            if step != said and not (total and console.is_terminal):
                console.print(line, soft_wrap=True)
            said = step

        async with EmbeddedServer(model, show, port=port, context=context, keyless=True) as server:
            with announced(Announcement(server.url, server.model, server.source.identity)):
                click.echo(server.url)
                show("Ready. Other minicpm-math commands will find it. Ctrl-C stops it.", 0, 0)
                await server.wait()
