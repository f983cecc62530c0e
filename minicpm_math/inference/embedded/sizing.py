"""How many slots, and how much context, fit in the memory at hand."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from minicpm_math.errors import InputError, ServerError
from minicpm_math.inference.embedded.header import Metadata

MIB, GIB = 2**20, 2**30
_DEVICE = re.compile(r"^\s+(\w+): .*\(\d+ MiB, (\d+) MiB free\)$", re.MULTILINE)
_SCRATCH_BYTES = GIB // 2
# The rest is left to the desktop, the client and the lab's scripts.
_RAM_SHARE, _GPU_SHARE = 0.7, 0.9
# Total decoding speed stops growing at about these batch sizes.
_CPU_SLOTS, _GPU_SLOTS = 4, 16
_SMALLEST_CONTEXT = 1024
_CONTEXT_STEP = 256


@dataclass(frozen=True, slots=True)
class Memory:
    """Free bytes."""

    ram: int
    gpu: int = 0
    gpu_uses_ram: bool = False


@dataclass(frozen=True, slots=True)
class Layout:
    slots: int
    context: int
    """The most tokens that one call can hold."""
    kv_tokens: int
    """The most tokens that all calls can hold together."""
    model_context: int

    @property
    def shared(self) -> bool:
        return self.kv_tokens < self.slots * self.context

    def __str__(self) -> str:
        text = f"{self.slots} slots of {self.context:,} tokens"
        if self.shared:
            text += f", sharing {self.kv_tokens:,}"
        if self.context < self.model_context:
            text += f" (the model's whole context is {self.model_context:,})"
        return text


def free_memory(device_list: str) -> Memory:
    """`device_list` is the output of `llama-server --list-devices`."""
    ram = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # A container's limit, which psutil does not see.
        ram = min(ram, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    free = {name: int(mib) * MIB for name, mib in _DEVICE.findall(device_list)}
    if dedicated := sum(size for name, size in free.items() if name.startswith(("CUDA", "ROCm"))):
        return Memory(ram, dedicated)
    # Metal and integrated Vulkan devices report system memory as their own.
    return Memory(ram, max(free.values(), default=0), gpu_uses_ram=True)


def kv_bytes_per_token(metadata: Metadata) -> int:
    """For llama.cpp's 16-bit cache. Too high, and so safe, for sliding-window models."""
    heads = max(_number(metadata, "attention.head_count"), 1)
    width = _number(metadata, "embedding_length") // heads
    key = _number(metadata, "attention.key_length", width)
    value = _number(metadata, "attention.value_length", width)
    kv_heads = _number(metadata, "attention.head_count_kv", heads)
    return max(_number(metadata, "block_count") * kv_heads * (key + value) * 2, 1)


def plan_layout(
    metadata: Metadata, weight_bytes: int, memory: Memory, context: int | None = None
) -> Layout:
    """Give one call the whole context before giving a second call any.

    Where each slot cannot have its own, the slots share a pool: one long call or many short ones.
    """
    model_context = _number(metadata, "context_length")
    wanted = min(context or model_context, model_context)

    def tokens_in(room: float) -> int:
        tokens = int(room - weight_bytes - _SCRATCH_BYTES) // kv_bytes_per_token(metadata)
        return tokens - tokens % _CONTEXT_STEP

    ram, gpu = memory.ram * _RAM_SHARE, memory.gpu * _GPU_SHARE
    if memory.gpu_uses_ram:
        gpu, ram = min(gpu, ram), max(ram - gpu, 0)
    if tokens_in(gpu) >= wanted:
        slots, tokens = _GPU_SLOTS, tokens_in(gpu)
    elif gpu:  # llama.cpp moves the layers that do not fit to the CPU; move as few as possible.
        slots, tokens = _CPU_SLOTS, min(tokens_in(gpu + ram), wanted)
    else:
        slots, tokens = _CPU_SLOTS, tokens_in(ram)
    if tokens < min(_SMALLEST_CONTEXT, wanted):
        raise ServerError(
            f"The model's weights take {weight_bytes / GIB:.1f} GB, and only "
            f"{(gpu + ram) / GIB:.1f} GB of memory can be spared. Close other programs, choose a "
            "smaller file with --model REPOSITORY:Q4_K_M, or use a server with --base-url."
        )
    if tokens // wanted >= _CPU_SLOTS:
        slots = min(slots, tokens // wanted)
        return Layout(slots, wanted, slots * wanted, model_context)
    # In a shared pool llama.cpp limits a call only by the pool and by the model.
    tokens = min(tokens, context or tokens)
    return Layout(slots, min(tokens, model_context), tokens, model_context)


def _number(metadata: Metadata, key: str, default: int | None = None) -> int:
    value = metadata.get(f"{metadata.get('general.architecture')}.{key}", default)
    if not isinstance(value, int) or (key == "context_length" and value < 1):
        raise InputError(
            f"This GGUF file states no {key}, so it is not a language model. "
            "Name another with --model."
        )
    return value
