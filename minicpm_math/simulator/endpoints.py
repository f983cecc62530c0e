"""The routes that generate nothing: what a server says about itself, and its tokenizer."""

from dataclasses import dataclass

from minicpm_math.simulator import tokenizer
from minicpm_math.simulator.cache import BLOCK
from minicpm_math.simulator.gpu import Gpu
from minicpm_math.simulator.reply import Dialect, Json
from minicpm_math.simulator.transport import Request, Response, json_response


def chat_prompt(body: Json, dialect: Dialect) -> str:
    messages = body["messages"]
    thinks = (body.get("chat_template_kwargs") or {}).get("enable_thinking", True)
    if dialect == "llamacpp" and messages[-1]["role"] == "assistant":
        # llama.cpp always continues a last assistant message, and closes its thought only when
        # there is content.
        thought, content = messages[-1].get("reasoning_content"), messages[-1].get("content")
        closed = tokenizer.THOUGHT_END + content if content else ""
        return tokenizer.render(messages[:-1]) + (thought or "") + closed
    return tokenizer.render(
        messages,
        add_generation_prompt=body.get("add_generation_prompt", True),
        continue_final_message=body.get("continue_final_message", False),
        enable_thinking=thinks,
    )


def encode_text(text: str, *, add_bos: bool) -> list[int]:
    return tokenizer.encode(tokenizer.BOS + text if add_bos else text)


@dataclass(frozen=True, slots=True)
class Endpoints:
    gpu: Gpu
    dialect: Dialect
    name: str
    context: int
    slots: int
    metrics: bool

    def answer(self, request: Request) -> Response | None:
        """None if this kind of server has no such route."""
        if request.path == "/metrics" and self.metrics and self.dialect != "plain":
            self.gpu.catch_up()
            lines = self._vllm_metrics() if self.dialect == "vllm" else self._llamacpp_metrics()
            return Response(lines.encode(), headers={"content-type": "text/plain; version=0.0.4"})
        payload = self._payload(request.path, request.body)
        return None if payload is None else json_response(payload)

    def _payload(self, path: str, body: Json) -> object:
        match self.dialect, path:
            case _, "/v1/models":
                return {"object": "list", "data": [self._model_card()]}
            case (("vllm" | "llamacpp"), "/health"):
                return {"status": "ok"}
            case "vllm", "/version":
                return {"version": "0.32.0"}
            case "vllm", "/is_sleeping":
                return {"is_sleeping": self.gpu.paused}
            case "vllm", "/tokenize":
                return self._vllm_tokens(body)
            case "vllm", "/detokenize":
                return {"prompt": tokenizer.decode(body["tokens"])}
            case "llamacpp", "/props":
                settings = {"n_ctx": self.context}
                return {"default_generation_settings": settings, "total_slots": self.slots}
            case "llamacpp", "/apply-template":
                return {"prompt": chat_prompt(body, "llamacpp").removeprefix(tokenizer.BOS)}
            case "llamacpp", "/tokenize":
                add_bos = "content" in body and body.get("add_special", False)
                return {"tokens": encode_text(body.get("content", ""), add_bos=add_bos)}
            case "llamacpp", "/detokenize":
                return {"content": tokenizer.decode(body["tokens"])}
        return None

    def _model_card(self) -> Json:
        card: Json = {"id": self.name, "object": "model", "created": 0, "owned_by": self.dialect}
        if self.dialect == "vllm":
            card |= {"root": self.name, "max_model_len": self.context}
        if self.dialect == "llamacpp":
            card["meta"] = {"n_ctx": self.context, "n_ctx_train": max(self.context, 131_072)}
        return card

    def _vllm_tokens(self, body: Json) -> Json:
        if "messages" in body:
            text, add_bos = chat_prompt(body, "vllm"), body.get("add_special_tokens", False)
        else:
            text, add_bos = body["prompt"], body.get("add_special_tokens", True)
        tokens = encode_text(text, add_bos=add_bos)
        return {"count": len(tokens), "max_model_len": self.context, "tokens": tokens}

    def _vllm_metrics(self) -> str:
        counters, cache = self.gpu.counters, self.gpu.cache
        figures = {
            "num_requests_running": len(self.gpu.running),
            "num_requests_waiting": len(self.gpu.waiting),
            "kv_cache_usage_perc": cache.used / cache.capacity,
            "num_preemptions_total": counters.preemptions,
            "prefix_cache_queries_total": counters.prompt_tokens,
            "prefix_cache_hits_total": counters.cached_tokens,
            "prompt_tokens_total": counters.prompt_tokens,
            "generation_tokens_total": counters.generated_tokens,
        }
        labels = f'engine="0",model_name="{self.name}"'
        # vLLM counts one block that it keeps for itself.
        config = f'block_size="{BLOCK}",engine="0",num_gpu_blocks="{cache.capacity // BLOCK + 1}"'
        return _exposition(
            {f"vllm:{name}{{{labels}}}": value for name, value in figures.items()}
            | {f"vllm:cache_config_info{{{config}}}": 1}
        )

    def _llamacpp_metrics(self) -> str:
        return _exposition(
            {
                "llamacpp:requests_processing": len(self.gpu.running),
                "llamacpp:requests_deferred": len(self.gpu.waiting),
                "llamacpp:tokens_predicted_total": self.gpu.counters.generated_tokens,
            }
        )


def _exposition(samples: dict[str, float]) -> str:
    lines = []
    for sample, value in samples.items():
        name = sample.partition("{")[0]
        kind = "counter" if name.endswith("_total") else "gauge"
        lines.append(f"# TYPE {name} {kind}\n{sample} {float(value)}\n")
    return "".join(lines)
