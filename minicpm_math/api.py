"""The Python API: the same engine and results as the command line."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from pathlib import Path
from typing import Generic, Self, TypeVar, Unpack

from minicpm_math.engine.engine import Engine
from minicpm_math.engine.job import single_job
from minicpm_math.engine.problem_run import Listener
from minicpm_math.engine.results import AnswerResult, ProofResult, answer_result, proof_result
from minicpm_math.engine.settings import Options, load_settings
from minicpm_math.evaluation.bench import BenchResult, bench_engine, bench_result
from minicpm_math.runs.events import Event
from minicpm_math.runs.records import Mode

T = TypeVar("T")


async def prove(
    problem: str | Path, *, on_event: Listener | None = None, **options: Unpack[Options]
) -> ProofResult:
    """Search for a proof. A string is the problem's text, and a `Path` is read."""
    engine = Engine(single_job("prove", problem), load_settings(**options))
    return proof_result(await _run(engine, on_event))


async def solve(
    problem: str | Path, *, on_event: Listener | None = None, **options: Unpack[Options]
) -> AnswerResult:
    """Vote on a final answer."""
    engine = Engine(single_job("solve", problem), load_settings(**options))
    return answer_result(await _run(engine, on_event))


async def verify(
    problem: str | Path,
    proof: str | Path,
    *,
    on_event: Listener | None = None,
    **options: Unpack[Options],
) -> ProofResult:
    """Review a proof. Each of the result's objections has its span in `proof`."""
    engine = Engine(single_job("prove", problem, proof), load_settings(**options))
    return proof_result(await _run(engine, on_event))


async def bench(
    data: str | Path,
    *,
    mode: Mode = "solve",
    ids: Sequence[str] = (),
    limit: int | None = None,
    on_event: Listener | None = None,
    **options: Unpack[Options],
) -> BenchResult:
    """Run a problem set: a built-in name, a file or a folder."""
    engine = bench_engine(data, mode=mode, ids=ids, limit=limit, **options)
    return bench_result(await _run(engine, on_event))


async def _run(engine: Engine, on_event: Listener | None) -> Engine:
    if on_event is not None:
        engine.subscribe(on_event)
    await engine.run()
    return engine


class Stream(Generic[T]):
    """A run's events as they happen, then its result. Leaving the block early stops the run.

    async with Stream(lambda on_event: prove(problem, on_event=on_event)) as run:
        async for problem_id, event in run:
            ...
        result = await run.result()
    """

    def __init__(self, start: Callable[[Listener], Awaitable[T]]) -> None:
        self._start = start
        self._events: asyncio.Queue[tuple[str, Event] | None] = asyncio.Queue()

    async def __aenter__(self) -> Self:
        running = self._start(lambda problem, event: self._events.put_nowait((problem, event)))
        self._task = asyncio.ensure_future(running)
        self._task.add_done_callback(lambda _: self._events.put_nowait(None))
        return self

    async def __aexit__(self, *_: object) -> None:
        self._task.cancel()
        await asyncio.gather(self._task, return_exceptions=True)

    async def __aiter__(self) -> AsyncIterator[tuple[str, Event]]:
        while item := await self._events.get():
            yield item
        self._task.result()

    async def result(self) -> T:
        return await self._task
