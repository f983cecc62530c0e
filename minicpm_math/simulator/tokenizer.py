"""A reversible tokenizer with no vocabulary file, and the ChatML template.

An id spells its own text, so every simulated server reads every other's ids. Ids fit 32 bits.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

BOS = "<s>"
TURN_START = "<|im_start|>"
TURN_END = "<|im_end|>"
THINK = "<think>"
THINK_CLOSE = "</think>"
THOUGHT_START = f"{THINK}\n"
THOUGHT_END = f"\n{THINK_CLOSE}\n\n"

_SPECIAL = (BOS, TURN_START, TURN_END, THINK, THINK_CLOSE)
_FIRST_CHARACTER = len(_SPECIAL)
_FIRST_RUN = 1 << 21
# Up to four ASCII characters make a token. A newline ends one and `<` stands alone, so that text
# after a line break or a marker splits the same way whatever came before.
_PLAIN = r"[\x01-\x09\x0b-\x3b\x3d-\x7f]"
_PIECE = re.compile(
    "|".join([rf"{_PLAIN}{{0,3}}\n", rf"{_PLAIN}{{1,4}}", *map(re.escape, _SPECIAL), "."])
)


def split(text: str) -> list[str]:
    """The text of each token."""
    return _PIECE.findall(text)


@lru_cache(maxsize=1 << 16)
def token_id(piece: str) -> int:
    if piece in _SPECIAL:
        return _SPECIAL.index(piece)
    if len(piece) == 1:
        return _FIRST_CHARACTER + ord(piece)
    return _FIRST_RUN + sum(ord(character) << 7 * place for place, character in enumerate(piece))


@lru_cache(maxsize=1 << 16)
def _piece(token: int) -> str:
    if token < _FIRST_CHARACTER:
        return _SPECIAL[token]
    if token < _FIRST_RUN:
        return chr(token - _FIRST_CHARACTER)
    packed = token - _FIRST_RUN
    return "".join(chr(packed >> shift & 127) for shift in range(0, packed.bit_length(), 7))


def encode(text: str) -> list[int]:
    return list(map(token_id, split(text)))


def decode(tokens: Iterable[int]) -> str:
    return "".join(map(_piece, tokens))


def render(
    messages: Sequence[Mapping[str, Any]],
    *,
    add_generation_prompt: bool = True,
    continue_final_message: bool = False,
    enable_thinking: bool = True,
) -> str:
    """The prompt for a chat, from its BOS on."""
    text = BOS
    for message in messages:
        thought = message.get("reasoning_content") or message.get("reasoning")
        closed = f"{THOUGHT_START}{thought}{THOUGHT_END}" if thought else ""
        text += f"{TURN_START}{message['role']}\n{closed}{message.get('content') or ''}{TURN_END}\n"
    if continue_final_message:
        return text.removesuffix(f"{TURN_END}\n")
    if add_generation_prompt:
        text += f"{TURN_START}assistant\n{THOUGHT_START}{'' if enable_thinking else THOUGHT_END}"
    return text


def parse(prompt: str) -> tuple[list[dict[str, str]], str]:
    """Undo `render`: the finished turns, and the open turn as written so far."""
    finished, found, partial = prompt.rpartition(f"{TURN_START}assistant\n")
    if not found:
        return [{"role": "user", "content": prompt.removeprefix(BOS)}], ""
    turns = finished.partition(TURN_START)[2].removesuffix(f"{TURN_END}\n")
    pairs = (turn.partition("\n") for turn in turns.split(f"{TURN_END}\n{TURN_START}"))
    return [{"role": role, "content": content} for role, _, content in pairs], partial
