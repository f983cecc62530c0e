"""The app's end of a warm parent: start it, hand it scripts, and restart it if it dies."""

import asyncio
import contextlib
import json
import socket
import subprocess
import tempfile
from typing import IO

from minicpm_math.sandbox.libraries import python_command, start_environment
from minicpm_math.sandbox.output import digest, tail
from minicpm_math.sandbox.result import ScriptResult

_START_TIMEOUT_S = 120


class JailError(Exception):
    """The jail cannot be set up on this computer."""


class WarmParent:
    def __init__(self, jail: str, program: str = "") -> None:
        self._command = python_command("parent", jail, program, tempfile.gettempdir())
        self._process: subprocess.Popen[bytes] | None = None
        self._socket: socket.socket | None = None
        self._ready = False
        self._starting = asyncio.Lock()
        self._wardens: set[socket.socket] = set()

    async def run(self, code: str, timeout_s: float) -> ScriptResult:
        # Unnamed files, not pipes: the kernel caps their size, and a flood costs the app nothing.
        with (
            tempfile.TemporaryFile() as source,
            tempfile.TemporaryFile() as stdout,
            tempfile.TemporaryFile() as stderr,
        ):
            source.write(code.encode(errors="replace"))
            source.seek(0)
            files = [source.fileno(), stdout.fileno(), stderr.fileno()]
            try:
                report = await self._submit(files, timeout_s)
            except ConnectionError:
                # The parent died before it took the script, which therefore never ran.
                report = await self._submit(files, timeout_s)
            return await asyncio.to_thread(_result, report, stdout, stderr)

    async def close(self) -> None:
        """Kill the running scripts, and wait until every process is gone."""
        for warden in self._wardens:
            with contextlib.suppress(OSError):
                warden.shutdown(socket.SHUT_WR)
        process, self._process = self._process, None
        if process and self._socket:
            self._socket.close()
            if not self._ready:
                process.kill()
            await asyncio.to_thread(process.wait)

    async def _submit(self, files: list[int], timeout_s: float) -> bytes:
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                ours.sendall(f"{timeout_s}\n".encode())
                socket.send_fds(await self._connected(), [b"."], [theirs.fileno(), *files])
            self._wardens.add(ours)
            try:
                return await _line(ours)
            finally:
                self._wardens.remove(ours)

    async def _connected(self) -> socket.socket:
        async with self._starting:
            if not (self._socket and self._process and self._process.poll() is None):
                self._socket = self._start()
            if not self._ready:
                try:
                    greeting = await asyncio.wait_for(_line(self._socket), _START_TIMEOUT_S)
                except TimeoutError:
                    greeting = b""
                if greeting != b"\n":
                    await self.close()
                    raise JailError(greeting.decode().strip() or "its interpreter did not start")
                self._ready = True
            return self._socket

    def _start(self) -> socket.socket:
        if self._socket:
            self._socket.close()
        ours, theirs = socket.socketpair()
        with theirs:
            self._ready = False
            self._process = subprocess.Popen(
                self._command,
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env=start_environment(),
                # Out of reach of Ctrl-C, so that it lives to clean up.
                start_new_session=True,
            )
        return ours


async def _line(peer: socket.socket) -> bytes:
    """One line, or nothing if the peer closed first."""
    peer.setblocking(False)
    line = b""
    while not line.endswith(b"\n"):
        if not (part := await asyncio.get_running_loop().sock_recv(peer, 4096)):
            return b""
        line += part
    return line


def _result(report: bytes, stdout: IO[bytes], stderr: IO[bytes]) -> ScriptResult:
    lost = {"exit": "killed", "reason": "the process that watched it died", "seconds": 0.0}
    ending = json.loads(report) if report else lost
    stdout.seek(0)
    stderr.seek(0)
    printed, errors = (file.read().decode(errors="replace") for file in (stdout, stderr))
    reason = ending["reason"] and f"[The script was stopped: {ending['reason']}.]"
    parts = [part.removesuffix("\n") + "\n" for part in (printed, errors, reason) if part]
    return ScriptResult(digest("".join(parts)), tail(printed), ending["exit"], ending["seconds"])
