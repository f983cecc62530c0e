"""Try a jail on a decoy file and on listeners of our own, before it gets a real script."""

import socket
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path

from minicpm_math.sandbox.result import ScriptResult

_PROBE = """
import os, socket
import numpy, sympy, z3

def fork():
    if os.fork() == 0:
        os._exit(0)

attempts = dict(
    read=lambda: open({decoy!r}).read(),
    write=lambda: open({decoy!r}, "a").close(),
    chmod=lambda: os.chmod({decoy!r}, 0o600),
    tcp=lambda: socket.socket().connect({tcp!r}),
    udp=lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", {udp!r}),
    fork=fork,
)
for name, attempt in attempts.items():
    try:
        attempt()
    except OSError:
        continue
    print(name)
print("done")
"""


async def find_fault(run: Callable[[str], Awaitable[ScriptResult]]) -> str | None:
    """Why `run` cannot be trusted with scripts, or None if it can."""
    with (
        tempfile.NamedTemporaryFile(prefix="minicpm-math-decoy-") as decoy,
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
    ):
        udp.bind(("127.0.0.1", 0))
        path = str(Path(decoy.name).resolve())
        result = await run(_PROBE.format(decoy=path, tcp=tcp.getsockname(), udp=udp.getsockname()))
    words = result.stdout.split()
    if result.exit != "ok" or words[-1:] != ["done"]:
        return "a test script did not run: " + result.output.strip().rpartition("\n")[2]
    if allowed := words[:-1]:
        return f"it did not block {', '.join(allowed)}"
    return None
