"""A program in a real pseudo-terminal, as the screen benchmark drives it."""

import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios
import time
from collections.abc import Mapping, Sequence
from typing import Self

import psutil

COLUMNS, ROWS = 200, 50

_ESCAPES = re.compile(r"\x1b\[[0-9;?<>=$ ]*[A-Za-z]")


class Terminal:
    def __init__(self, command: Sequence[str], variables: Mapping[str, str]) -> None:
        self._ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", ROWS, COLUMNS, 0, 0))
        size = {"COLUMNS": str(COLUMNS), "LINES": str(ROWS)}
        environment = {**os.environ, "TERM": "xterm-256color", "COLORTERM": "truecolor", **size}
        self.started = time.perf_counter()
        self._child = subprocess.Popen(
            command,
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            env=environment | dict(variables),
            start_new_session=True,
        )
        os.close(theirs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._child.kill()
        self._child.wait()
        os.close(self._ours)

    def cpu_seconds(self) -> float:
        return sum(psutil.Process(self._child.pid).cpu_times()[:2])

    def _read(self, timeout_s: float) -> bytes:
        ready, _, _ = select.select([self._ours], [], [], max(timeout_s, 0))
        return os.read(self._ours, 1 << 20) if ready else b""

    def idle(self, seconds: float) -> None:
        """Take what the program draws, as a terminal would."""
        end = time.perf_counter() + seconds
        while (left := end - time.perf_counter()) > 0:
            self._read(left)

    def wait_for(self, pattern: str, timeout_s: float = 60) -> re.Match[str]:
        drawn, end = b"", time.perf_counter() + timeout_s
        while not (
            found := re.search(
                pattern, text := _ESCAPES.sub("", drawn.decode(errors="ignore")), re.S
            )
        ):
            if time.perf_counter() > end:
                raise TimeoutError(f"{pattern!r} was never drawn. The end: {text[-2000:]}")
            drawn = drawn[-100_000:] + self._read(1)
        return found

    def press(self, key: str, until: str) -> float:
        """Seconds from the key to the output that answers it."""
        pressed = time.perf_counter()
        os.write(self._ours, key.encode())
        self.wait_for(until)
        return time.perf_counter() - pressed
