"""One life of llama-server: its command line, its start, and why it failed."""

import asyncio
import os
import re
import socket
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import aiohttp
import psutil

from minicpm_math.errors import InputError, ServerError
from minicpm_math.inference.embedded.binary import LlamaServer
from minicpm_math.inference.embedded.children import log_tail, tethered
from minicpm_math.inference.embedded.probes import check_probes
from minicpm_math.inference.embedded.sizing import MIB, Layout

HOST = "127.0.0.1"
_START_WITHIN_S = 900
_TOO_OLD = re.compile(r"unknown (?:pre-tokenizer type|model architecture): '.*?'")


class TooOldError(ServerError):
    """This llama.cpp does not know the model."""


@dataclass(frozen=True, slots=True)
class Launch:
    binary: LlamaServer
    model_file: Path
    name: str
    layout: Layout
    port: int
    api_key: str | None = field(repr=False)

    def command(self) -> list[str]:
        options = {
            "--model": self.model_file,
            "--alias": self.name,
            "--host": HOST,
            "--port": self.port,
            "--ctx-size": self.layout.kv_tokens,
            "--parallel": self.layout.slots,
            # With fewer threads than open calls, /metrics and /tokenize stall.
            "--threads-http": 2 * self.layout.slots + 32,
            # The default prompt cache grows to 8 GB, whatever the machine has.
            "--cache-ram": min(psutil.virtual_memory().available // 10 // MIB, 8192),
        }
        flags = ["--jinja", "--metrics", *(["--kv-unified"] if self.layout.shared else [])]
        return [str(self.binary.path), *(str(p) for pair in options.items() for p in pair), *flags]

    def environment(self) -> dict[str, str]:
        """Options that some builds lack go here, where they are ignored and not refused.

        So does the key, because other users can read a command line.
        """
        env = {name: value for name, value in os.environ.items() if name != "LLAMA_API_KEY"}
        env |= {"LLAMA_ARG_UI": "0", "LLAMA_ARG_WEBUI": "0", "LLAMA_OFFLINE": "1"}
        # No endpoint gives the size of the pool, so a tag on the model tells the client.
        env["LLAMA_ARG_TAGS"] = f"kv-tokens={self.layout.kv_tokens}"
        return env | ({"LLAMA_API_KEY": self.api_key} if self.api_key else {})

    @asynccontextmanager
    async def running(self) -> AsyncIterator[asyncio.subprocess.Process]:
        """Enters once the model is loaded."""
        with tempfile.TemporaryFile("a+b") as log:
            env = self.environment()
            async with tethered(self.command(), stdout=log, stderr=log, env=env) as process:
                if not await self._becomes_ready(process):
                    raise self._failure(process.returncode, log_tail(log, 60))
                yield process

    async def _becomes_ready(self, process: asyncio.subprocess.Process) -> bool:
        deadline = asyncio.get_running_loop().time() + _START_WITHIN_S
        async with aiohttp.ClientSession(
            f"http://{HOST}:{self.port}",
            headers={"Authorization": f"Bearer {self.api_key}"} if self.api_key else {},
            connector=aiohttp.TCPConnector(force_close=True),
            timeout=aiohttp.ClientTimeout(total=30),
        ) as session:
            while process.returncode is None and asyncio.get_running_loop().time() < deadline:
                with suppress(aiohttp.ClientError, TimeoutError):
                    async with session.get("/health", raise_for_status=True):
                        await check_probes(self.name, self.model_file, session)
                        return True
                await asyncio.sleep(0.05)
        return False

    def _failure(self, status: int | None, log: list[str]) -> ServerError:
        if unknown := _TOO_OLD.search("\n".join(log)):
            return TooOldError(f"{self.binary} is too old for {self.name}: {unknown[0]}.")
        errors = [line for line in log if re.search("error|fail", line, re.IGNORECASE)]
        ending = f"exit status {status}" if status is not None else "it took too long"
        said = "".join(f"\n  {line.strip()}" for line in errors[:3] or log[-3:])
        return ServerError(
            f"llama-server did not start with {self.model_file} ({ending}).{said}\n"
            "If the file is damaged, fetch it again (`minicpm-math cache` clears downloads). If "
            "memory is short, try `minicpm-math serve --context 32768`."
        )


def claim_port(port: int) -> int:
    """`port` if it is free; for 0, any free port."""
    try:
        with socket.create_server((HOST, port)) as listener:
            return int(listener.getsockname()[1])
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise InputError(f"Cannot use port {port}: {reason}. Give another with --port.") from error
