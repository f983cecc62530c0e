"""The tokens that a script still has to write, given the part of the turn that exists."""

import random
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, takewhile

from minicpm_math.simulator.model import Script
from minicpm_math.simulator.tokenizer import THINK_CLOSE, THOUGHT_END, split, token_id

ENDLESS = 1 << 40

_WORDS = "let the sum odd mod gcd set map now try but for all one two add use see say row top max"
_FILLER_PERIOD = 1 << 14
_FILLER_WIDTH = 4
# After inserted text, this many matching characters show where the script took over again.
_ANCHOR = 24


@dataclass(frozen=True, slots=True)
class Turn:
    """Filler tokens `skip` to `skip + filler`, then `pieces`, then `loop` for ever."""

    pieces: list[str]
    answer_at: int
    """The first token of the answer. The tokens that close the thought come just before it."""
    thought_ends: int = 0
    skip: int = 0
    filler: int = 0
    loop: tuple[str, ...] = ()

    @property
    def length(self) -> int:
        return ENDLESS if self.loop else self.filler + len(self.pieces)

    def text(self, start: int, stop: int) -> str:
        filler = _filler_text(self.skip + start, self.skip + min(stop, self.filler))
        return filler if stop <= self.filler else filler + "".join(self._written(start, stop))

    def ids(self, start: int, stop: int) -> list[int]:
        first, count = (self.skip + start) % _FILLER_PERIOD, max(0, min(stop, self.filler) - start)
        source = _filler()[1]
        if first + count > _FILLER_PERIOD:
            source = source * ((first + count) // _FILLER_PERIOD + 1)
        return source[first : first + count] + list(map(token_id, self._written(start, stop)))

    def _written(self, start: int, stop: int) -> list[str]:
        start, stop = max(0, start - self.filler), max(0, stop - self.filler)
        looped = range(
            max(0, start - len(self.pieces)), stop - len(self.pieces) if self.loop else 0
        )
        return self.pieces[start:stop] + [self.loop[i % len(self.loop)] for i in looped]


def remaining(script: Script, prefix: str) -> Turn:
    """What the script writes after `prefix`, which may hold text that the client inserted."""
    written, closed, answered = prefix.partition(THINK_CLOSE)
    thought = _thought(script, len(written) + _ANCHOR)
    if not closed:
        return _from_thought(script, _position(written, thought + THOUGHT_END[:1]))
    finished = not script.loop and _position(written, thought) >= len(thought.rstrip())
    # An empty thought is the template's way to turn thinking off, not a forced close.
    forced = not finished and bool(written.strip())
    answer = script.answer if not forced or script.forced_answer is None else script.forced_answer
    started = answered.lstrip("\n")
    breaks = [] if started else ["\n"] * (2 - len(answered))
    return Turn(breaks + split(answer[_position(started, answer) :]), answer_at=len(breaks))


def _from_thought(script: Script, position: int) -> Turn:
    done = min(script.filler, position // _FILLER_WIDTH)
    skip, filler = _filler_offset(script) + done, script.filler - done
    position = max(0, position - script.filler * _FILLER_WIDTH)
    pieces = split(script.thinking[position:])
    past = max(0, position - len(script.thinking))
    if script.loop:
        pieces += split(script.loop[past % len(script.loop) :])
        return Turn(pieces, ENDLESS, ENDLESS, skip, filler, tuple(split(script.loop)))
    thought_ends = filler + len(pieces)
    pieces += split(THOUGHT_END[past:])
    return Turn(pieces + split(script.answer), filler + len(pieces), thought_ends, skip, filler)


def _thought(script: Script, characters: int) -> str:
    """The scripted thought, or at least its first `characters`."""
    offset, wanted = _filler_offset(script), characters // _FILLER_WIDTH + 1
    if wanted < script.filler:
        return _filler_text(offset, offset + wanted)
    repeats = characters // len(script.loop) + 1 if script.loop else 0
    return _filler_text(offset, offset + script.filler) + script.thinking + script.loop * repeats


def _position(written: str, scripted: str) -> int:
    """How many characters of `scripted` occur in `written`, in order, around any insertions."""
    position = 0
    while not scripted.startswith(written, position):
        shared = shared_length(written, scripted[position:])
        # Generation stops between tokens, so a match that ends inside one is the insertion's.
        ends = accumulate(map(len, split(scripted[position : position + shared + _FILLER_WIDTH])))
        shared = max(takewhile(shared.__ge__, ends), default=0)
        position += shared
        written = _after_insertion(written[shared:], scripted[position : position + _ANCHOR])
    return position + len(written)


def _after_insertion(written: str, anchor: str) -> str:
    found = written.find(anchor, 1) if anchor else -1
    if found > 0:
        return written[found:]
    starts = (anchor[:end] for end in accumulate(map(len, split(anchor))))
    return max((start for start in starts if written.endswith(start)), key=len, default="")


def shared_length(one: str | list[int], other: str | list[int]) -> int:
    """The length of the common prefix, found by halving so that the comparisons run in C."""
    low, high = 0, min(len(one), len(other))
    while low < high:
        middle = (low + high + 1) // 2
        if one[low:middle] == other[low:middle]:
            low = middle
        else:
            high = middle - 1
    return low


def _filler_offset(script: Script) -> int:
    return script.filler * 7919 % _FILLER_PERIOD


def _filler_text(start: int, stop: int) -> str:
    if stop <= start:
        return ""
    first = start % _FILLER_PERIOD
    last = first + stop - start
    text = _filler()[0] * (last // _FILLER_PERIOD + 1)
    return text[first * _FILLER_WIDTH : last * _FILLER_WIDTH]


@cache
def _filler() -> tuple[str, list[int]]:
    draw = random.Random(0)
    words = draw.choices(_WORDS.split(), k=_FILLER_PERIOD)
    pieces = [word + ("\n" if draw.random() < 0.04 else " ") for word in words]
    return "".join(pieces), list(map(token_id, pieces))
