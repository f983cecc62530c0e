"""Concurrent jobs, collected in the order in which they finish."""

import asyncio
from collections.abc import Coroutine, Iterable
from typing import Any, Generic, Self, TypeVar

T = TypeVar("T")


class Crew(Generic[T]):
    """Leaving the `async with` block cancels whatever still runs, and waits for it to stop."""

    def __init__(self) -> None:
        self._jobs: set[asyncio.Task[T]] = set()
        self._cancelled: set[asyncio.Task[T]] = set()
        self._finished: asyncio.Queue[asyncio.Task[T]] = asyncio.Queue()

    def __len__(self) -> int:
        """Jobs that have not been collected."""
        return len(self._jobs)

    def start(self, job: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(job)
        self._jobs.add(task)
        task.add_done_callback(self._finished.put_nowait)
        return task

    def cancel(self, task: asyncio.Task[T]) -> None:
        """Stop a job. It will not be collected."""
        self._jobs.discard(task)
        self._cancelled.add(task)
        task.cancel()

    async def next(self) -> T:
        """The next result, or its exception. Safe to wrap in a timeout."""
        while (task := await self._finished.get()) not in self._jobs:
            pass
        self._jobs.remove(task)
        return task.result()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for task in list(self._jobs):
            self.cancel(task)
        await asyncio.gather(*self._cancelled, return_exceptions=True)


async def together(jobs: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Results in the order given. If one job raises, the others are stopped first."""
    async with Crew[T]() as crew:
        tasks = [crew.start(job) for job in jobs]
        while crew:
            await crew.next()
    return [task.result() for task in tasks]
