"""The process behind `children.run_worker`. It reports on stdout, one JSON list a line."""

import asyncio
import json
import os
import sys
import time

from minicpm_math.errors import MiniCPMMathError, StorageError
from minicpm_math.folders import cache_folder
from minicpm_math.inference.embedded.source import parse_source

_REPORT_EVERY_S = 0.2


def _send(*message: object) -> None:
    sys.stdout.write(json.dumps(message) + "\n")
    sys.stdout.flush()


class _Reporter:
    def __init__(self) -> None:
        self._step, self._next_at = "", 0.0

    def __call__(self, step: str, done: int, total: int) -> None:
        if step != self._step or done == total > 0 or time.monotonic() >= self._next_at:
            self._step, self._next_at = step, time.monotonic() + _REPORT_EVERY_S
            _send("progress", step, done, total)


def _run(job: str, argument: str) -> None:
    if job in ("offer", "install"):
        from minicpm_math.inference.embedded.install import find_llama_cpp, install_llama_cpp

        step = find_llama_cpp if job == "offer" else install_llama_cpp
        asyncio.run(step(int(argument), _Reporter()))
    else:
        from minicpm_math.inference.embedded.fetch import fetch_model, locate_model

        action = locate_model if job == "locate" else fetch_model
        action(parse_source(argument), _Reporter())


def main() -> None:
    # Otherwise the Hub's client makes a request of its own, and describes this computer.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        _run(*sys.argv[1:])
    except MiniCPMMathError as error:
        _send("error", type(error).__name__, str(error))
    except OSError as error:
        advice = "Make room there, or set MINICPM_MATH_CACHE to another folder."
        _send("error", StorageError.__name__, f"Cannot fill {cache_folder()}: {error}. {advice}")
    else:
        _send("done")


if __name__ == "__main__":
    main()
