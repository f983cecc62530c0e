"""An event loop whose clock jumps to the next timer, so that simulated hours take no time."""

import asyncio
import selectors
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar, TypeVarTuple

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

# With nothing else to read, the loop's wake-up pipe only carries signals.
_TURNS_BETWEEN_POLLS = 256


def run(main: Coroutine[Any, Any, T]) -> T:
    """Like `asyncio.run`, on a clock that starts at zero.

    The clock stands still while work runs in an executor (`asyncio.to_thread`). It does not wait
    for sockets or pipes, so reach a simulated server through its `transport()`.
    """
    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        return runner.run(main)


class _JumpingSelector(selectors.DefaultSelector):
    now = 0.0
    jobs = 0
    _turns = 0

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if timeout is None or (timeout > 0 and self.jobs):
            return super().select(None)
        self._turns += 1
        must_poll = self._turns % _TURNS_BETWEEN_POLLS == 0 or len(self.get_map()) > 1
        ready = super().select(0) if must_poll else []
        if not ready:
            self.now += timeout
        return ready


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        self._clock = _JumpingSelector()
        super().__init__(self._clock)
        # After months of simulated time, a float no longer resolves the real clock's nanosecond.
        self._clock_resolution = 1e-6

    def time(self) -> float:
        return self._clock.now

    def run_in_executor(
        self, executor: Any, func: Callable[[*Arguments], T], *args: *Arguments
    ) -> asyncio.Future[T]:
        job = super().run_in_executor(executor, func, *args)
        self._clock.jobs += 1
        job.add_done_callback(self._job_done)
        return job

    def _job_done(self, _: object) -> None:
        self._clock.jobs -= 1
