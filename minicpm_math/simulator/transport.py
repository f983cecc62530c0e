"""Requests and responses, and the two ways to carry them: loopback sockets, or none."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

import httpx
import orjson

_LARGEST_BODY = 1 << 28


@dataclass(frozen=True, slots=True)
class Request:
    method: str
    path: str
    headers: Mapping[str, str]
    """Names are in lower case."""
    body: dict[str, Any]


@dataclass(slots=True)
class Response:
    body: bytes | AsyncGenerator[bytes, None]
    status: int = 200
    headers: dict[str, str] = field(default_factory=lambda: {"content-type": "application/json"})
    close: Callable[[], None] = lambda: None
    """Called when a stream ends or its client goes away, whether or not it was read."""


class Dropped(Exception):
    """The server cuts the connection."""


class Down(Dropped):
    """Nothing is listening."""


Handler = Callable[[Request], Awaitable[Response]]


def json_response(payload: object, status: int = 200) -> Response:
    return Response(orjson.dumps(payload), status)


def _request(method: str, path: str, headers: Mapping[str, str], body: bytes) -> Request:
    lowered = {name.lower(): value for name, value in headers.items()}
    return Request(method, path, lowered, orjson.loads(body) if body else {})


class Transport(httpx.AsyncBaseTransport):
    """Calls the handler directly, and fails with the errors that httpx raises on a socket."""

    def __init__(self, handle: Handler) -> None:
        self._handle = handle

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        timeout_s = request.extensions.get("timeout", {}).get("read")
        asked = _request(request.method, request.url.path, request.headers, await request.aread())
        try:
            async with asyncio.timeout(timeout_s):
                response = await self._handle(asked)
        except TimeoutError:
            raise httpx.ReadTimeout("") from None
        except Down:
            raise httpx.ConnectError("All connection attempts failed") from None
        except Dropped:
            raise httpx.RemoteProtocolError("Server disconnected without a response.") from None
        if isinstance(response.body, bytes):
            return httpx.Response(response.status, headers=response.headers, content=response.body)
        stream = _Stream(response.body, response.close, timeout_s)
        return httpx.Response(response.status, headers=response.headers, stream=stream)


@dataclass
class _Stream(httpx.AsyncByteStream):
    chunks: AsyncGenerator[bytes, None]
    release: Callable[[], None]
    timeout_s: float | None

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self

    async def __anext__(self) -> bytes:
        try:
            if self.timeout_s is None:
                return await anext(self.chunks)
            async with asyncio.timeout(self.timeout_s):
                return await anext(self.chunks)
        except TimeoutError:
            raise httpx.ReadTimeout("") from None
        except Dropped:
            raise httpx.RemoteProtocolError("incomplete chunked read") from None

    async def aclose(self) -> None:
        self.release()
        await self.chunks.aclose()


@asynccontextmanager
async def listen(handle: Handler, port: int) -> AsyncIterator[int]:
    """Serve on the loopback address, and give the port. Leaving cuts every open connection."""
    from aiohttp import web

    async def respond(request: web.BaseRequest) -> web.StreamResponse:
        sent = web.StreamResponse()
        try:
            asked = _request(request.method, request.path, request.headers, await request.read())
            response = await handle(asked)
            if isinstance(response.body, bytes):
                return web.Response(
                    body=response.body, status=response.status, headers=response.headers
                )
            try:
                sent.headers.update(response.headers)
                await sent.prepare(request)
                async with aclosing(response.body) as chunks:
                    async for chunk in chunks:
                        await sent.write(chunk)
            finally:
                response.close()
        except (Dropped, ConnectionError):
            if request.transport:
                request.transport.close()
        return sent

    app = web.Application(client_max_size=_LARGEST_BODY)
    app.router.add_route("*", "/{path:.*}", respond)
    runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.01, access_log=None)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", port, backlog=1024).start()
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()
