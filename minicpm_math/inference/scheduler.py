"""Decides which call runs where, and when. One `Pool` holds the servers of one model."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from minicpm_math.errors import MiniCPMMathError, ServerError
from minicpm_math.inference.faults import BrokenStream
from minicpm_math.inference.request import Request
from minicpm_math.inference.server import Gauges, Server
from minicpm_math.runs.records import ModelName, ServerLoad
from minicpm_math.runs.state import CallState

POLL_S = 1.0
DEFAULT_CONCURRENCY = 64


@dataclass(eq=False, slots=True)
class Ticket:
    """One stretch of a call that wants a server."""

    request: Request
    state: CallState
    prompt_tokens: int
    wanted: int | None
    """The most that it may still generate."""
    suspend: Callable[[str], None]
    """Closes its stream, for the reason given. The call keeps its text and queues again."""

    @property
    def held(self) -> int:
        """Its tokens in the KV cache while it runs."""
        return self.prompt_tokens + self.state.tokens


@dataclass(frozen=True, slots=True)
class Lease:
    """A call that uses up `tokens` before its own budget queues again for the rest."""

    server: Server
    tokens: int | None


@dataclass(eq=False, slots=True)
class _Seat:
    server: Server
    reserved: dict[Ticket, int] = field(default_factory=dict)
    gauges: Gauges | None = None
    down_since: float | None = None


class Pool:
    def __init__(
        self,
        servers: Sequence[Server],
        role: ModelName = "main",
        concurrency: int | None = None,
        outage_s: float = 600,
    ) -> None:
        self.role = role
        self.servers = list(servers)
        self._seats = [_Seat(server) for server in servers]
        self._concurrency = concurrency or DEFAULT_CONCURRENCY * len(servers)
        self._outage_s = outage_s
        self._waiting: dict[Ticket, asyncio.Future[Lease]] = {}
        self._holds: set[str] = set()

    @property
    def context(self) -> int | None:
        """The smallest, so that any call can move to any server."""
        return min((s.context for s in self.servers if s.context), default=None)

    @property
    def queued(self) -> int:
        return len(self._waiting)

    @property
    def running(self) -> int:
        return sum(len(seat.reserved) for seat in self._seats)

    @property
    def outage_left_s(self) -> float | None:
        """While every server is down, how much longer the run will wait for one."""
        since = [seat.down_since for seat in self._seats if seat.down_since is not None]
        if len(since) < len(self._seats):
            return None
        return max(since) + self._outage_s - asyncio.get_running_loop().time()

    def hold(self, reason: str, held: bool) -> None:
        """Admit nothing while any reason holds. Running calls go on."""
        (self._holds.add if held else self._holds.discard)(reason)
        self._dispatch()

    def suspend_all(self, reason: str) -> None:
        for seat in self._seats:
            for ticket in list(seat.reserved):
                ticket.suspend(reason)

    def report_down(self, server: Server) -> None:
        seat = self._seats[self.servers.index(server)]
        if seat.down_since is None:
            seat.down_since = asyncio.get_running_loop().time()

    async def any_server(self) -> Server:
        """A server to ask a quick question of, such as a token count."""
        while not (up := [seat.server for seat in self._seats if seat.down_since is None]):
            await asyncio.sleep(POLL_S)
        return up[0]

    @asynccontextmanager
    async def admit(self, ticket: Ticket) -> AsyncIterator[Lease]:
        turn = self._waiting[ticket] = asyncio.get_running_loop().create_future()
        try:
            self._dispatch()
            yield await turn
        finally:
            self._waiting.pop(ticket, None)
            for seat in self._seats:
                seat.reserved.pop(ticket, None)
            self._dispatch()

    def _dispatch(self) -> None:
        for ticket in sorted(self._waiting, key=lambda t: t.request.opens_attempt):
            if self._waiting[ticket].cancelled():
                continue
            need = ticket.held + (ticket.wanted or 0)
            seats = [seat for seat in self._seats if self._fits(seat, need)]
            if self._holds or not seats or self.running >= self._concurrency:
                return
            seat = min(seats, key=lambda seat: sum(t.held for t in seat.reserved))
            seat.reserved[ticket] = need
            self._waiting.pop(ticket).set_result(Lease(seat.server, ticket.wanted))

    @staticmethod
    def _fits(seat: _Seat, need: int) -> bool:
        server = seat.server
        if seat.down_since is not None or len(seat.reserved) == server.slots:
            return False
        if seat.reserved and server.overcommit_is_fatal and server.kv_tokens:
            return sum(seat.reserved.values()) + need <= server.kv_tokens
        return True

    async def watch(self) -> None:
        """Follow the servers' load until cancelled. Raises once all have been down too long."""
        try:
            async with asyncio.TaskGroup() as group:
                for seat in self._seats:
                    group.create_task(self._poll(seat))
        except* MiniCPMMathError as failures:
            raise failures.exceptions[0] from None

    async def _poll(self, seat: _Seat) -> None:
        while True:
            try:
                seat.gauges = await seat.server.gauges()
                seat.down_since = None
                self._dispatch()
            except BrokenStream:
                self.report_down(seat.server)
            except ServerError:
                seat.gauges = None
            if (left := self.outage_left_s) is not None and left <= 0:
                urls = ", ".join(server.url for server in self.servers)
                raise ServerError(f"No answer from {urls} for {self._outage_s:.0f} s.")
            await asyncio.sleep(POLL_S)

    def loads(self) -> list[ServerLoad]:
        return [self._load(seat) for seat in self._seats]

    def _load(self, seat: _Seat) -> ServerLoad:
        server, gauges = seat.server, seat.gauges or Gauges(running=len(seat.reserved))
        usage = gauges.kv_usage
        if usage is None and server.kv_tokens:
            usage = min(1.0, sum(ticket.held for ticket in seat.reserved) / server.kv_tokens)
        asleep = "asleep" in self._holds
        return ServerLoad(
            url=server.url,
            model=server.model,
            context=server.context,
            role=self.role,
            state="down" if seat.down_since is not None else "asleep" if asleep else "up",
            running=gauges.running,
            waiting=gauges.waiting,
            kv_usage=usage,
            kv_estimated=gauges.kv_usage is None,
            preemptions=gauges.preemptions,
        )
