"""`python lifeline.py COMMAND...` runs a command until this process's stdin closes.

The kernel closes that pipe however the app ends, SIGKILL included. This file is run by path and
imports only the standard library, so that it starts in a few milliseconds.
"""

import ctypes
import os
import signal
import subprocess
import sys
import threading

_PR_SET_PDEATHSIG = 1


def _die_with_parent() -> None:
    """Covers the case in which the app and this process are killed together."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def main() -> None:
    hook = _die_with_parent if sys.platform == "linux" else None
    try:
        child = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL, preexec_fn=hook)
    except OSError as error:
        sys.exit(str(error))

    def kill_when_orphaned() -> None:
        os.read(0, 1)
        child.kill()

    threading.Thread(target=kill_when_orphaned, daemon=True).start()
    status = child.wait()
    sys.exit(status if status >= 0 else 128 - status)


if __name__ == "__main__":
    main()
