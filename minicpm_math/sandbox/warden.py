"""Outside the jail: one process that starts a script, watches it, and cleans up after it.

The app sends the time limit over a socket and gets one report back. When that socket closes early,
because the call was cancelled or the app was killed, the script is killed.
"""

import contextlib
import json
import os
import select
import signal
import socket
import tempfile
import time
import traceback
from collections.abc import Iterator
from pathlib import Path

import psutil

from minicpm_math.sandbox import limits
from minicpm_math.sandbox.jails import Jail

_POLL_S = 0.02
_ALIVE = 3
"""The script holds a pipe open on this descriptor, so that its end wakes the warden at once."""


@contextlib.contextmanager
def forked() -> Iterator[None]:
    """The body of a forked child, which must never return into its parent's code."""
    try:
        yield
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def guard(jail: Jail, descriptors: list[int], temporary_folder: str) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    app = socket.socket(fileno=descriptors[0])
    timeout_s = float(app.makefile().readline())
    with tempfile.TemporaryDirectory(prefix="minicpm-math-", dir=temporary_folder) as folder:
        scratch = Path(folder)
        ended, alive = os.pipe()
        started = time.monotonic()
        pid = os.fork()
        if pid == 0:
            with forked():
                for target, descriptor in enumerate([*descriptors[1:], alive]):
                    os.dup2(descriptor, target)
                os.closerange(_ALIVE + 1, max(*descriptors, ended, alive) + 1)
                os.chdir(scratch)
                limits.apply_rlimits(timeout_s)
                jail.enter(scratch)
        os.close(alive)
        outcome, reason = _watch(pid, scratch, app, ended, timeout_s)
        report = {"exit": outcome, "reason": reason, "seconds": time.monotonic() - started}
    app.sendall(json.dumps(report).encode() + b"\n")


def _watch(
    pid: int, scratch: Path, app: socket.socket, ended: int, timeout_s: float
) -> tuple[str, str]:
    """Wait for the script's end, or bring it about. Returns the outcome and the reason."""
    deadline = time.monotonic() + timeout_s
    wakers, pause_s = [app.fileno(), ended], _POLL_S
    reaped = 0
    try:
        while True:
            ready = select.select(wakers, [], [], pause_s)[0]
            reaped, status = os.waitpid(pid, os.WNOHANG)
            if reaped:
                return _outcome(os.waitstatus_to_exitcode(status))
            if app.fileno() in ready:
                return "killed", "it was cancelled"
            if time.monotonic() > deadline:
                return "timeout", f"it ran for more than {timeout_s:g} s"
            if ended in ready:
                # The process is on its way out, unless it only closed the descriptor.
                wakers, pause_s = [app.fileno()], 0.0005
                continue
            pause_s = min(2 * pause_s, _POLL_S)
            if reason := _excess(pid, scratch):
                return "killed", reason
    finally:
        if not reaped:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


def _outcome(code: int) -> tuple[str, str]:
    # bubblewrap reports a signal as shells do.
    number = -code if code < 0 else code - 128
    if number == signal.SIGXFSZ:
        return "killed", f"it printed or wrote more than {limits.FILE_BYTES // limits.MIB} MB"
    if number == signal.SIGKILL:
        return "killed", "it used more processor time or memory than it may"
    if number in signal.valid_signals():
        return "killed", f"it crashed ({signal.strsignal(number)})"
    return ("error" if code else "ok"), ""


def _excess(pid: int, scratch: Path) -> str | None:
    """The limit that the script has passed, among those that no rlimit holds everywhere."""
    # Files and processes may vanish while they are counted. The next look will do.
    with contextlib.suppress(FileNotFoundError, psutil.NoSuchProcess):
        process = psutil.Process(pid)
        # Under bubblewrap the script is a descendant of the process that was started.
        for member in [process, *(process.children(True) if process.name() == "bwrap" else ())]:
            if member.memory_info().rss > limits.MEMORY_BYTES:
                return f"it used more than {limits.MEMORY_BYTES // limits.MIB} MB of memory"
            if member.num_threads() > limits.THREADS:
                return f"it started more than {limits.THREADS} threads"
    sizes = []
    for file in scratch.iterdir():
        with contextlib.suppress(FileNotFoundError):
            sizes.append(file.lstat().st_size)
    if len(sizes) > limits.SCRATCH_FILES:
        return f"it wrote more than {limits.SCRATCH_FILES} files"
    if sum(sizes) > limits.SCRATCH_BYTES:
        return f"it wrote more than {limits.SCRATCH_BYTES // limits.MIB} MB of files"
    return None
