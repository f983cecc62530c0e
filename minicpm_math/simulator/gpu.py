"""Continuous batching as vLLM does it, computed from one event to the next instead of by step."""

import asyncio
import heapq
from collections import deque
from dataclasses import dataclass
from itertools import count
from typing import Literal

from minicpm_math.simulator.cache import KvCache, Tokens
from minicpm_math.simulator.cost import GpuCost

Ending = Literal["done", "abort", "overflow", "drop"]

_TIMER_SLACK_S = 2e-6
_FAR_BEHIND_TOKENS = 256
_LONGEST_REAL_CHUNK = 16


@dataclass(slots=True)
class Counters:
    """Totals since the server was made; a restart keeps them."""

    generated_tokens: int = 0
    """Everything decoded, including what a cancelled call never received."""
    prompt_tokens: int = 0
    cached_tokens: int = 0
    gpu_seconds: float = 0.0
    """Time spent decoding and prefilling."""
    prefill_seconds: float = 0.0
    preemption_seconds: float = 0.0
    """The part of prefill that recomputed preempted calls."""
    continuation_seconds: float = 0.0
    """The part of prefill that read in calls which the client had interrupted."""
    preemptions: int = 0
    overflows: int = 0
    """Times that llama.cpp's shared pool filled and failed every running call."""
    switches: int = 0
    """Times woken from sleep."""
    peak_running: int = 0
    peak_kv_tokens: int = 0


@dataclass(eq=False, slots=True)
class Generation:
    tokens: Tokens
    limit: int
    continues: bool = False
    made: int = 0
    """Tokens generated when it last stopped running."""
    cached: int | None = None
    """Prompt tokens found in the cache; None until it first runs."""
    ending: Ending | None = None
    wanted: int = 0
    streamed: int | None = None
    """Tokens sent so far, once it has begun to stream."""
    waiter: asyncio.Future[None] | None = None

    @property
    def length(self) -> int:
        return len(self.tokens.prompt) + self.made

    def wake(self) -> None:
        if self.waiter and not self.waiter.done():
            self.waiter.set_result(None)


class Gpu:
    """First come, first served. A full cache preempts the newest call, or fails them all."""

    def __init__(self, cost: GpuCost, kv_tokens: int, slots: int, *, preempts: bool) -> None:
        self.counters = Counters()
        self.cache = KvCache(kv_tokens)
        self.running: dict[Generation, int] = {}
        """Each running call, oldest first, with the step at which it would have had no tokens."""
        self.waiting: deque[Generation] = deque()
        self.paused = False
        self._cost, self._slots, self._preempts = cost, slots, preempts
        self._step = 0
        self._clock = 0.0
        self._context = 0
        self._due: list[tuple[int, int, Generation]] = []
        self._order = count()
        self._timer: asyncio.TimerHandle | None = None

    def submit(self, call: Generation) -> None:
        self.catch_up()
        self.waiting.append(call)
        self._reschedule()

    def end(self, call: Generation, ending: Ending) -> None:
        if call.ending is None:
            self.catch_up()
        if call.ending is None:
            self._end(call, ending)
            self._reschedule()

    def clear(self, ending: Ending) -> None:
        """End every call and lose the cache, as sleep or a crash does."""
        self.catch_up()
        for call in [*self.running, *self.waiting]:
            self._end(call, ending)
        self.cache = KvCache(self.cache.capacity)
        self._reschedule()

    def resume(self) -> None:
        self.paused = False
        self._reschedule()

    async def reach(self, call: Generation, wanted: int) -> int:
        """Wait until the call has made `wanted` tokens or has ended; returns how many it made."""
        if call.ending or (call in self.running and self._made(call) >= wanted):
            await asyncio.sleep(0)
        else:
            call.wanted, call.waiter = wanted, asyncio.get_running_loop().create_future()
            if call in self.running and self._expect(call, wanted):
                self._arm()
            await call.waiter
        return self._made(call)

    def catch_up(self) -> None:
        """Run every step that has finished by now."""
        now = asyncio.get_running_loop().time() + _TIMER_SLACK_S
        while self.running:
            steps, calls = self._steps_to_event(), len(self.running)
            if steps and self._clock + self._cost.decode_s(steps, calls, self._context) > now:
                done = self._cost.steps_within(now - self._clock, calls, self._context)
                self._decode(min(done, steps - 1))
                return
            self._decode(steps)
            self._settle()

    def _made(self, call: Generation) -> int:
        return self._step - self.running[call] if call in self.running else call.made

    def _room(self) -> int:
        # llama.cpp's running calls share no cells.
        return self.cache.capacity - (self.cache.used if self._preempts else self._context)

    def _steps_to_event(self) -> int:
        return max(0, min(self._due[0][0] - self._step, self._room() // len(self.running)))

    def _decode(self, steps: int) -> None:
        tokens = steps * len(self.running)
        seconds = self._cost.decode_s(steps, len(self.running), self._context)
        self._step += steps
        self._clock += seconds
        self._context += tokens
        self.cache.grow(tokens)
        self.counters.generated_tokens += tokens
        self.counters.gpu_seconds += seconds
        self.counters.peak_kv_tokens = max(self.counters.peak_kv_tokens, self.cache.used)

    def _settle(self) -> None:
        changed = False
        while self._due and self._due[0][0] <= self._step:
            call = heapq.heappop(self._due)[2]
            if call in self.running and self._made(call) >= call.limit:
                self._flush()
                self._end(call, "done")
                changed = True
            elif call in self.running and self._made(call) >= call.wanted:
                call.wake()
        while self._room() < len(self.running):
            self._make_room()
            changed = True
        if changed:
            self._admit()

    def _flush(self) -> None:
        """Bring coarse streams up to date, since the client is about to decide something."""
        for call, start in self.running.items():
            if call.streamed and self._step - start - call.streamed > _FAR_BEHIND_TOKENS:
                call.wake()

    def _make_room(self) -> None:
        if self._preempts:
            newest = next(reversed(self.running))
            self._flush()
            self._stop(newest)
            if newest.streamed is not None and newest.made - newest.streamed > _LONGEST_REAL_CHUNK:
                newest.wake()
            self.waiting.appendleft(newest)
            self.counters.preemptions += 1
        else:
            self.counters.overflows += 1
            for call in list(self.running):
                self._end(call, "overflow")

    def _admit(self) -> None:
        while self.waiting and len(self.running) < self._slots and not self.paused:
            call = self.waiting[0]
            needed = self.cache.needed(call.tokens, call.length) + len(self.running) + 1
            if self._preempts and needed > self._room():
                return
            self._start(self.waiting.popleft())

    def _start(self, call: Generation) -> None:
        cached = self.cache.hold(call.tokens, call.length)
        seconds = self._cost.prefill_s(cached, call.length)
        if call.cached is None:
            call.cached = cached
            self.counters.prompt_tokens += call.length
            self.counters.cached_tokens += cached
            self.counters.continuation_seconds += seconds * call.continues
        else:
            self.counters.preemption_seconds += seconds
        self.counters.prefill_seconds += seconds
        self.counters.gpu_seconds += seconds
        self._clock += seconds
        self._context += call.length
        self.running[call] = self._step - call.made
        self.counters.peak_running = max(self.counters.peak_running, len(self.running))
        self._expect(call, call.limit)
        self._expect(call, call.wanted)

    def _stop(self, call: Generation) -> None:
        call.made = self._step - self.running.pop(call)
        self._context -= call.length
        self.cache.release(call.tokens, call.length)
        if not self.running:
            self._due.clear()

    def _end(self, call: Generation, ending: Ending) -> None:
        if call in self.running:
            self._stop(call)
        else:
            self.waiting.remove(call)
        call.ending = ending
        call.wake()

    def _expect(self, call: Generation, tokens: int) -> bool:
        """Look at the call when it has made `tokens`; true if that is now the next event."""
        entry = (self.running[call] + tokens, next(self._order), call)
        heapq.heappush(self._due, entry)
        return self._due[0] is entry

    def _reschedule(self) -> None:
        if not self.running:
            self._clock = asyncio.get_running_loop().time()
        self._admit()
        self._arm()

    def _arm(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self.running:
            seconds = self._cost.decode_s(self._steps_to_event(), len(self.running), self._context)
            self._timer = asyncio.get_running_loop().call_at(self._clock + seconds, self._tick)

    def _tick(self) -> None:
        self._timer = None
        self.catch_up()
        self._arm()
