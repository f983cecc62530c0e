"""Child processes that cannot outlive the app, and the worker that does the slow preparation."""

import asyncio
import json
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import IO

from minicpm_math import errors

Progress = Callable[[str, int, int], None]
"""Takes a step's description, bytes done, and bytes in all (0 if unknown)."""

_LIFELINE = Path(__file__).with_name("lifeline.py")


@asynccontextmanager
async def tethered(
    command: Sequence[str],
    *,
    stdout: IO[bytes] | int,
    stderr: IO[bytes] | int,
    env: Mapping[str, str] | None = None,
) -> AsyncIterator[asyncio.subprocess.Process]:
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-I", "-S", str(_LIFELINE), *command),
        stdin=asyncio.subprocess.PIPE,
        stdout=stdout,
        stderr=stderr,
        env=env,
        # Ctrl-C must reach only the app, which first saves its calls and then stops the server.
        start_new_session=True,
    )
    try:
        yield process
    finally:
        assert process.stdin
        process.stdin.close()
        await process.wait()


def log_tail(log: IO[bytes], lines: int) -> list[str]:
    log.seek(max(log.seek(0, 2) - 32_000, 0))
    return log.read().decode(errors="replace").strip().splitlines()[-lines:]


async def run_worker(job: str, argument: str, on_progress: Progress) -> None:
    """Run a job of worker.py.

    Downloads and conversions block in native code. In a process of their own they can be
    cancelled at once, and their libraries' memory and warnings stay out of the app.
    """
    command = [sys.executable, "-P", "-m", f"{__package__}.worker", job, argument]
    with tempfile.TemporaryFile() as log:
        async with tethered(command, stdout=asyncio.subprocess.PIPE, stderr=log) as worker:
            assert worker.stdout
            async for line in worker.stdout:
                match json.loads(line):
                    case ["progress", step, done, total]:
                        on_progress(step, done, total)
                    case ["error", kind, message]:
                        raise getattr(errors, kind)(message)
                    case ["done"]:
                        return
        reason = "".join(log_tail(log, 1)) or "it was killed, perhaps for lack of memory"
    raise errors.ServerError(
        f"Setting up the embedded server failed: {reason}. Try again, or use a server of your "
        "own with --base-url."
    )
