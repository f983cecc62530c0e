"""What vLLM and llama.cpp offer beyond the OpenAI protocol, and how to tell them apart."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from minicpm_math.errors import InputError, ServerError
from minicpm_math.inference.channels import Marks
from minicpm_math.inference.faults import BrokenStream, Refused
from minicpm_math.inference.link import Link
from minicpm_math.inference.request import Sampling
from minicpm_math.inference.server import Gauges, Server
from minicpm_math.runs.records import Message

STREAM_INTERVAL = 16

_THINKING = {"chat_template_kwargs": {"enable_thinking": True}}
_QUESTION = [Message("user", "?")]
_THOUGHT, _ANSWER = "Xthought", "Xanswer"
_TURN = [
    *_QUESTION,
    {"role": "assistant", "reasoning": _THOUGHT, "reasoning_content": _THOUGHT, "content": _ANSWER},
]
_UNSUPPORTED = (Refused, LookupError, TypeError, ValueError)


class _Templated(Server):
    """A server that lends its template and tokenizer, so that a turn can be continued."""

    metric_names: tuple[str, ...] = ()

    async def introduce(self) -> None:
        with suppress(*_UNSUPPORTED):
            self.takes_token_ids = bool(await self.prompt_ids(_QUESTION))
            prompt = await self.render(_QUESTION)
            self.marks = Marks.read(prompt, "", _THOUGHT, _ANSWER)
            self.marks = Marks.read(prompt, await self.render(_TURN), _THOUGHT, _ANSWER)

    async def render(self, messages: Sequence[Any]) -> str:
        raise NotImplementedError

    def chat_body(
        self, messages: Sequence[Message], sampling: Sampling, max_tokens: int | None
    ) -> dict[str, Any]:
        return super().chat_body(messages, sampling, max_tokens) | _THINKING

    def body(self, sampling: Sampling, max_tokens: int | None) -> dict[str, Any]:
        extra = {"top_k": sampling.top_k, "min_p": sampling.min_p}
        return super().body(sampling, max_tokens) | extra

    async def metrics(self) -> dict[str, list[Sample]]:
        """Samples by name without its prefix; empty if the server has metrics turned off."""
        found = defaultdict(list)
        with suppress(Refused, InputError, ValueError):
            lines = (await self.link.text("/metrics")).splitlines()
            # Most of the page is histograms, which are slow to parse.
            wanted = "\n".join(line for line in lines if line.startswith(self.metric_names))
            for family in text_string_to_metric_families(wanted):
                for sample in family.samples:
                    found[sample.name.partition(":")[2]].append(sample)
        return found


def _total(samples: list[Sample]) -> int:
    return int(sum(sample.value for sample in samples))


class Vllm(_Templated):
    software = "vLLM"
    metric_names = (
        "vllm:num_requests_",
        "vllm:kv_cache_usage_perc",
        "vllm:num_preemptions_total",
        "vllm:cache_config_info",
    )

    async def introduce(self) -> None:
        await super().introduce()
        with suppress(*_UNSUPPORTED):
            self.software = f"vLLM {(await self.link.json('/version'))['version']}"
        with suppress(*_UNSUPPORTED):
            engines = (await self.metrics())["cache_config_info"]
            # One block of each engine is reserved.
            sizes = [
                (int(e.labels["num_gpu_blocks"]) - 1) * int(e.labels["block_size"]) for e in engines
            ]
            self.kv_tokens = sum(sizes) or None

    async def gauges(self) -> Gauges | None:
        metrics = await self.metrics()
        if not (usage := metrics["kv_cache_usage_perc"]):
            return None
        return Gauges(
            running=_total(metrics["num_requests_running"]),
            waiting=_total(metrics["num_requests_waiting"]),
            kv_usage=sum(sample.value for sample in usage) / len(usage),
            preemptions=_total(metrics["num_preemptions_total"]),
        )

    async def prompt_ids(self, messages: Sequence[Any]) -> list[int]:
        unfinished = isinstance(messages[-1], dict)
        flags = {"add_generation_prompt": not unfinished, "continue_final_message": unfinished}
        return await self._tokenize({"messages": messages} | flags | _THINKING)

    async def text_ids(self, text: str) -> list[int]:
        return await self._tokenize({"prompt": text, "add_special_tokens": False})

    async def _tokenize(self, body: dict[str, Any]) -> list[int]:
        return list((await self.link.json("/tokenize", {"model": self.model} | body))["tokens"])

    async def render(self, messages: Sequence[Any]) -> str:
        body = {"model": self.model, "tokens": await self.prompt_ids(messages)}
        return str((await self.link.json("/detokenize", body))["prompt"])

    def body(self, sampling: Sampling, max_tokens: int | None) -> dict[str, Any]:
        return super().body(sampling, max_tokens) | {
            "stream_options": {"include_usage": True, "continuous_usage_stats": True},
            "stream_interval": STREAM_INTERVAL,
        }


class LlamaCpp(_Templated):
    software = "llama.cpp"
    metric_names = ("llamacpp:requests_",)

    async def introduce(self) -> None:
        await super().introduce()
        with suppress(*_UNSUPPORTED):
            props = await self.link.json("/props")
            self.context = int(props["default_generation_settings"]["n_ctx"])
            self.slots = int(props["total_slots"])
            self.software = f"llama.cpp {props['build_info']}"
        # Slots that share one pool each advertise all of it, so only one context is certain.
        self.kv_tokens, self.overcommit_is_fatal = self.context, True

    async def gauges(self) -> Gauges | None:
        metrics = await self.metrics()
        if not metrics:
            return None
        return Gauges(_total(metrics["requests_processing"]), _total(metrics["requests_deferred"]))

    async def render(self, messages: Sequence[Any]) -> str:
        body = {"model": self.model, "messages": messages} | _THINKING
        return str((await self.link.json("/apply-template", body))["prompt"])

    async def prompt_ids(self, messages: Sequence[Message]) -> list[int]:
        # The rendering comes without its BOS.
        return await self.text_ids(await self.render(messages), add_special=True)

    async def text_ids(self, text: str, *, add_special: bool = False) -> list[int]:
        body = {"model": self.model, "content": text, "add_special": add_special}
        return list((await self.link.json("/tokenize", body))["tokens"])

    def body(self, sampling: Sampling, max_tokens: int | None) -> dict[str, Any]:
        return super().body(sampling, max_tokens) | {"timings_per_token": True}


async def connect(link: Link, model: str | None, flag: str = "--model") -> Server:
    """Meet the server behind `link`. With no `model` named, it must hold exactly one."""
    try:
        card = _choose(await _model_cards(link), model, link.url, flag)
        kind = {"vllm": Vllm, "llamacpp": LlamaCpp}.get(card.get("owned_by", ""), Server)
        context = (
            card.get("max_model_len")
            or (card.get("meta") or {}).get("n_ctx")
            or card.get("context_length")
        )
        server = kind(link, card["id"], context)
        await server.introduce()
    except BrokenStream as error:
        raise type(error)(
            f"{str(error).rstrip('.')}. Start the server or correct its address; "
            "`minicpm-math check` tests a set-up."
        ) from None
    return server


async def _model_cards(link: Link) -> dict[str, dict[str, Any]]:
    try:
        return {card["id"]: card for card in (await link.json("models"))["data"]}
    except _UNSUPPORTED:
        raise ServerError(
            f"{link.url} is not an OpenAI-compatible server: it lists no models at /models. "
            "The address usually ends in /v1."
        ) from None


def _choose(
    cards: dict[str, dict[str, Any]], model: str | None, url: str, flag: str
) -> dict[str, Any]:
    if model is None and len(cards) == 1:
        return next(iter(cards.values()))
    if model in cards:
        return cards[model]
    problem = f"does not serve {model!r}" if model else "does not serve exactly one model"
    raise InputError(f"{url} {problem}. It has: {', '.join(cards) or 'none'}. Choose with {flag}.")
