"""A generation on the wire, as each kind of server words it."""

import asyncio
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from typing import Any, Literal

import orjson

from minicpm_math.simulator.gpu import Generation, Gpu
from minicpm_math.simulator.model import Fault
from minicpm_math.simulator.transport import Dropped, Response, json_response

Dialect = Literal["vllm", "llamacpp", "plain"]
Json = dict[str, Any]

_DONE = b"data: [DONE]\n\n"


def error(dialect: Dialect, status: int, message: str, kind: str, **details: object) -> Json:
    body: Json = {"message": message, "type": kind, "code": status, **details}
    return {"error": body if dialect == "llamacpp" else {**body, "param": None}}


@dataclass(slots=True)
class Reply:
    gpu: Gpu
    call: Generation
    body: Json
    dialect: Dialect
    name: str
    chat: bool
    reasoning_parser: bool
    chunk_tokens: int
    fault: Fault | None

    def close(self) -> None:
        self.gpu.end(self.call, "abort")

    async def whole(self) -> Response:
        made = await self.gpu.reach(self.call, self.call.limit)
        if failure := await self._failure():
            return json_response(failure, 500)
        choice = self._choice(0, made, self._finish_reason())
        if self.chat:
            choice["message"] = {"role": "assistant", "content": None, **choice.pop("delta")}
        kind = "chat.completion" if self.chat else "text_completion"
        return json_response({**self._envelope([choice]), "object": kind, **self._usage(made)})

    async def stream(self) -> AsyncGenerator[bytes, None]:
        interval = self.chunk_tokens
        if self.dialect == "vllm":
            interval = max(interval, self.body.get("stream_interval") or 1)
        sent, finish = 0, None
        while True:
            # The first token is sent at once, whatever the interval.
            wanted = sent + interval if sent else 1
            made = await self.gpu.reach(self.call, wanted)
            if self.chat and not sent:
                yield self._opening()
            last = self.call.ending is not None and made <= wanted
            if last and self.dialect == "vllm" and not self._broken():
                finish = self._finish_reason()
            made = min(made, wanted)
            if (made > sent or finish) and (chunk := self._chunk(sent, made, finish)):
                yield chunk
            sent = self.call.streamed = made
            if last:
                break
        if failure := await self._failure():
            yield _event(failure) + (b"" if self.call.ending == "overflow" else _DONE)
        else:
            yield self._closing(sent, finished=finish is not None)

    def _broken(self) -> bool:
        faulty = self.fault is not None and self.fault.kind != "abort"
        return faulty or self.call.ending in ("drop", "overflow")

    async def _failure(self) -> Json | None:
        if not self._broken():
            return None
        kind = self.fault.kind if self.fault and self.call.ending == "done" else self.call.ending
        if kind == "overflow":
            return error(self.dialect, 500, "Context size has been exceeded.", "server_error")
        if kind == "error":
            return error(self.dialect, 500, "The engine has died.", "InternalServerError")
        if kind == "stall":
            await asyncio.Event().wait()
        raise Dropped

    def _finish_reason(self) -> str:
        if self.fault or self.call.ending == "abort":
            return "abort"
        return "stop" if self.call.made == self.call.tokens.turn.length else "length"

    def _opening(self) -> bytes:
        delta = {"role": "assistant", "content": None if self.dialect == "llamacpp" else ""}
        chunk = self._envelope([{"index": 0, "delta": delta, "finish_reason": None}])
        if self._returns_ids():
            chunk["prompt_token_ids"] = self.call.tokens.prompt
        return _event(chunk | self._progress(0))

    def _chunk(self, start: int, stop: int, finish: str | None) -> bytes:
        choice = self._choice(start, stop, finish)
        if self.dialect != "vllm" and self.chat and not choice["delta"]:
            return b""
        return _event(self._envelope([choice]) | self._progress(stop))

    def _closing(self, made: int, *, finished: bool) -> bytes:
        chunks = []
        if not finished:
            chunks.append(self._envelope([self._choice(made, made, self._finish_reason())]))
        if self.dialect == "llamacpp" and not self.chat:
            chunks[-1] |= self._usage(made)
        elif self._option("include_usage"):
            chunks.append(self._envelope([]) | self._usage(made))
        if self.dialect == "llamacpp":
            chunks[-1] |= self._timings(made)
        return b"".join(map(_event, chunks)) + _DONE

    def _choice(self, start: int, stop: int, finish: str | None) -> Json:
        turn = self.call.tokens.turn
        choice: Json = {"index": 0, "logprobs": None, "finish_reason": finish}
        if not self.chat:
            choice["text"] = turn.text(start, stop)
        elif not self.reasoning_parser:
            choice["delta"] = {"content": turn.text(start, stop)}
        else:
            field = "reasoning" if self.dialect == "vllm" else "reasoning_content"
            choice["delta"] = delta = {}
            if start < min(stop, turn.thought_ends):
                delta[field] = turn.text(start, min(stop, turn.thought_ends))
            if max(start, turn.answer_at) < stop:
                delta["content"] = turn.text(max(start, turn.answer_at), stop)
        if self._returns_ids():
            choice["token_ids"] = turn.ids(start, stop)
        return choice

    def _envelope(self, choices: list[Json]) -> Json:
        return {
            "id": "chatcmpl-simulated" if self.chat else "cmpl-simulated",
            "object": "chat.completion.chunk" if self.chat else "text_completion",
            "created": 0,
            "model": self.name,
            "choices": choices,
        }

    def _progress(self, made: int) -> Json:
        if self.dialect == "llamacpp" and self.body.get("timings_per_token"):
            return self._timings(made)
        continuous = self._option("include_usage") and self._option("continuous_usage_stats")
        return {"usage": self._counts(made)} if self.dialect == "vllm" and continuous else {}

    def _counts(self, made: int) -> Json:
        prompt = len(self.call.tokens.prompt)
        return {"prompt_tokens": prompt, "completion_tokens": made, "total_tokens": prompt + made}

    def _usage(self, made: int) -> Json:
        details = {"cached_tokens": self.call.cached or 0}
        return {"usage": self._counts(made) | {"prompt_tokens_details": details}}

    def _timings(self, made: int) -> Json:
        cached = self.call.cached or 0
        computed = len(self.call.tokens.prompt) - cached
        return {"timings": {"cache_n": cached, "prompt_n": computed, "predicted_n": made}}

    def _option(self, name: str) -> bool:
        return bool((self.body.get("stream_options") or {}).get(name))

    def _returns_ids(self) -> bool:
        return self.dialect == "vllm" and bool(self.body.get("return_token_ids"))


def _event(payload: Json) -> bytes:
    return b"data: " + orjson.dumps(payload) + b"\n\n"
