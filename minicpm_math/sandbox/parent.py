"""The warm parent: a process that prepares a jail once, then forks a warden for each script.

Children inherit its memory and descriptors, so it has an empty environment and one thread, and it
never reads a script. Its stdin is a socket to the app. It ends when that closes, however the app
went.
"""

import contextlib
import gc
import os
import signal
import socket

from minicpm_math.sandbox.jails import JAILS
from minicpm_math.sandbox.warden import forked, guard


def main(name: str, program: str, temporary_folder: str) -> None:
    app = socket.socket(fileno=os.dup(0))
    try:
        jail = JAILS[name](program)
    except Exception as error:
        app.sendall(f"{type(error).__name__}: {error}\n".encode())
        return
    # Otherwise the first collection in each child copies every page of the parent.
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with contextlib.suppress(ConnectionError):
        app.sendall(b"\n")
        while descriptors := socket.recv_fds(app, 1, 1)[1]:
            if os.fork() == 0:
                with forked():
                    app.close()
                    # A copy of the app's socket would hide this process's death from the app.
                    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
                    guard(jail, socket.socket(fileno=descriptors[0]), temporary_folder)
            os.close(descriptors[0])
    # With SIGCHLD ignored, this returns once every warden has cleaned up.
    with contextlib.suppress(ChildProcessError):
        os.wait()
    os._exit(0)
