"""Finding a llama-server that is new enough."""

import asyncio
import re
import shutil
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

from minicpm_math.folders import cache_folder
from minicpm_math.inference.embedded.children import tethered

# Older builds lack server options and endpoints that the client relies on.
OLDEST_BUILD = 8000
MINICPM5_BUILD = 9354
_ANSWER_WITHIN_S = 60


@dataclass(frozen=True, slots=True)
class LlamaServer:
    path: Path
    build: int | None
    """None for a build from a shallow clone or an archive, which calls itself 0 or 1."""

    def __str__(self) -> str:
        return f"{self.path} (build {self.build or 'unknown'})"

    def may_be(self, oldest_build: int) -> bool:
        return self.build is None or self.build >= oldest_build

    async def device_list(self) -> str:
        return await _output(self.path, "--list-devices") or ""


def installs_folder() -> Path:
    return cache_folder().absolute() / "llama.cpp"


async def llama_servers() -> AsyncIterator[LlamaServer]:
    """The one on PATH if it runs, then those that we installed, newest first."""
    if found := shutil.which("llama-server"):
        path = Path(found)
        if (version := await _output(path, "--version")) is not None:
            stated = re.search(r"(?:version:|build) b?(\d{3,})", version)
            yield LlamaServer(path, int(stated[1]) if stated else _conda_build(path))
    installed = [
        LlamaServer(path, _conda_build(path))
        for pattern in ("*/bin/llama-server", "*/Library/bin/llama-server.exe")
        for path in installs_folder().glob(pattern)
        if ".partial" not in path.relative_to(installs_folder()).parts[0]
    ]
    for server in sorted(installed, key=lambda server: -(server.build or 0)):
        yield server


def _conda_build(path: Path) -> int | None:
    """conda-forge's builds call themselves version 1; the package record knows better."""
    for prefix in path.resolve().parents[1:3]:
        for record in prefix.glob("conda-meta/llama.cpp-*.json"):
            if (version := record.name.split("-")[1]).isdigit():
                return int(version)
    return None


async def _output(path: Path, flag: str) -> str | None:
    pipe, merged = asyncio.subprocess.PIPE, asyncio.subprocess.STDOUT
    async with tethered([str(path), flag], stdout=pipe, stderr=merged) as process:
        assert process.stdout
        try:
            output = await asyncio.wait_for(process.stdout.read(), _ANSWER_WITHIN_S)
        except TimeoutError:
            return None
        return output.decode(errors="replace") if await process.wait() == 0 else None
