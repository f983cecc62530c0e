"""The real command in a real pseudo-terminal, ended in the ways that terminals end."""

import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from minicpm_math.runs.folder import RunFolder

DEMO = [sys.executable, "-c", "from minicpm_math.cli.main import main; main()", "demo"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_stops_the_run_cleanly(tmp_path, number):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "80", "LINES": "24"}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen([*DEMO, "--out", tmp_path / "run"], env=environment, **streams) as app:
        os.close(theirs)
        try:
            drawn = b""
            while "● thinking".encode() not in drawn:
                drawn += os.read(ours, 65536)
            if number == signal.SIGHUP:
                os.close(ours)
            app.send_signal(number)
            if number == signal.SIGTERM:
                with os.fdopen(ours, "rb", buffering=0) as terminal, suppress(OSError):
                    while terminal.read(65536):
                        pass
            assert app.wait(120) == 130
        finally:
            app.kill()
    folder = RunFolder(tmp_path / "run")
    assert folder.info().state == "unfinished" and folder.loads() is None
    phases = {call.phase for call in folder.journal("problem").read().calls.values()}
    assert "suspended" in phases and "running" not in phases
