"""The embedded server: from a model's name to a running llama-server, kept up until exit."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Self

from minicpm_math.errors import MiniCPMMathError, ServerError
from minicpm_math.inference.embedded.binary import (
    MINICPM5_BUILD,
    OLDEST_BUILD,
    LlamaServer,
    llama_servers,
)
from minicpm_math.inference.embedded.children import Progress, run_worker
from minicpm_math.inference.embedded.header import read_metadata
from minicpm_math.inference.embedded.launch import HOST, Launch, TooOldError, claim_port
from minicpm_math.inference.embedded.sizing import free_memory, plan_layout
from minicpm_math.inference.embedded.source import DEFAULT_MODEL as DEFAULT_MODEL
from minicpm_math.inference.embedded.source import Source, parse_source, weight_bytes

MAX_RESTARTS = 5
# A server that lived this long was healthy, so a batch of several days has no fixed ration.
_HEALTHY_AFTER_S = 3600


class EmbeddedServer:
    """`async with` it to fetch what is missing and start llama-server on loopback.

    It has a random key unless `keyless`, because any local user or web page can reach loopback.
    """

    STARTING = "Starting llama.cpp"

    url: str
    launch: Launch

    def __init__(
        self,
        model: str | None,
        on_progress: Progress,
        *,
        port: int = 0,
        context: int | None = None,
        keyless: bool = False,
    ) -> None:
        self.source = parse_source(model)
        # llama-server reads a comma in a name as a list of names.
        self.model = self.source.name.replace(",", "_").strip()
        self.api_key = None if keyless else secrets.token_urlsafe(24)
        self._report, self._port, self._context = on_progress, port, context
        self._life = AsyncExitStack()

    async def __aenter__(self) -> Self:
        claim_port(self._port)
        if self.source.ready_file() is None:
            await run_worker("locate", self.source.identity, self._report)
        await self._start_first()
        self.url = f"http://{HOST}:{self.launch.port}/v1"
        self._keeper = asyncio.create_task(self._keep_up())
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._keeper.cancel()
        try:
            await asyncio.wait([self._keeper])
        finally:
            await self._life.aclose()

    async def wait(self) -> None:
        """Raises ServerError once the server has died for good."""
        raise ServerError(await asyncio.shield(self._keeper))

    async def _start_first(self) -> None:
        oldest = oldest_build(self.source)
        too_old: list[str] = []
        tried: list[LlamaServer] = []
        for install in (False, True):
            if install:
                await self._install(oldest, too_old)
            async for binary in _untried(tried):
                if not binary.may_be(oldest):
                    too_old.append(f"{binary} is too old for {self.model}.")
                    continue
                try:
                    self.launch = await self._plan(binary)
                    return await self._start()
                except TooOldError as error:
                    too_old.append(str(error))
                    oldest = max(oldest, (binary.build or 0) + 1)
        raise ServerError(
            f"{' '.join(too_old[-1:])} Put a newer llama-server on PATH, or use a server of your "
            "own with --base-url."
        )

    async def _install(self, oldest: int, too_old: list[str]) -> None:
        try:
            await run_worker("install", str(oldest), self._report)
        except MiniCPMMathError as error:
            raise type(error)(" ".join([*too_old[-1:], str(error)])) from error

    async def _plan(self, binary: LlamaServer) -> Launch:
        file = await self._model_file()
        memory = free_memory(await binary.device_list())
        layout = plan_layout(read_metadata(file), weight_bytes(file), memory, self._context)
        return Launch(binary, file, self.model, layout, claim_port(self._port), self.api_key)

    async def _model_file(self) -> Path:
        if self.source.ready_file() is None:
            await run_worker("fetch", self.source.identity, self._report)
        if file := self.source.ready_file():
            return file
        raise ServerError(f"{self.source.folder} has lost its model. Delete it and try again.")

    async def _start(self) -> None:
        self._report(f"{self.STARTING} with {self.model}: {self.launch.layout}", 0, 0)
        self.process = await self._life.enter_async_context(self.launch.running())

    async def _keep_up(self) -> str:
        """Restart the server on its port. Returns the reason for giving up."""
        clock, restarts = asyncio.get_running_loop().time, 0
        while True:
            started = clock()
            reason = f"It ended with status {await self.process.wait()}."
            await self._life.aclose()
            restarts = 1 if clock() - started > _HEALTHY_AFTER_S else restarts + 1
            if restarts > MAX_RESTARTS:
                break
            self._report(f"llama-server died; restart {restarts} of {MAX_RESTARTS}", 0, 0)
            try:
                await self._start()
            except MiniCPMMathError as error:
                if restarts == MAX_RESTARTS:
                    reason = str(error)
                    break
                await asyncio.sleep(1)
        message = f"llama-server keeps dying, and is left stopped. {reason}"
        self._report(message, 0, 0)
        return message


def oldest_build(source: Source) -> int:
    file = source.ready_file()
    splitting = read_metadata(file).get("tokenizer.ggml.pre") if file else None
    return MINICPM5_BUILD if source.is_default or splitting == "minicpm5" else OLDEST_BUILD


async def _untried(tried: list[LlamaServer]) -> AsyncIterator[LlamaServer]:
    async for binary in llama_servers():
        if binary not in tried:
            tried.append(binary)
            yield binary
