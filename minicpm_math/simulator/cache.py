"""The KV cache: prompt blocks that calls share, and freed tokens kept until the room is needed."""

from collections import Counter, OrderedDict
from dataclasses import dataclass, field
from itertools import takewhile

from minicpm_math.simulator.turn import Turn, shared_length

BLOCK = 16


@dataclass(eq=False, slots=True)
class Tokens:
    """One call's tokens: whole prompt blocks, and a private tail that grows as it writes."""

    prompt: list[int]
    turn: Turn
    blocks: list[int] = field(init=False)
    """Each block's hash covers all the blocks before it."""

    def __post_init__(self) -> None:
        self.blocks, chain = [], 0
        # The last prompt token is always computed, since its output is the first new token.
        for start in range(0, len(self.prompt) - BLOCK, BLOCK):
            chain = hash((chain, *self.prompt[start : start + BLOCK]))
            self.blocks.append(chain)

    @property
    def shared(self) -> int:
        return len(self.blocks) * BLOCK

    def tail(self, tokens: int) -> list[int]:
        rest = self.prompt[self.shared :]
        return (rest + self.turn.ids(0, max(0, tokens - len(rest))))[:tokens]


class KvCache:
    """Counts in tokens. Freed tokens are evicted oldest first, from the end of their call."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.used = 0
        self._holders: Counter[int] = Counter()
        self._freed: OrderedDict[int | Tokens, int] = OrderedDict()
        self._freed_tokens = 0
        self._tails: dict[int, list[Tokens]] = {}

    def needed(self, call: Tokens, length: int) -> int:
        """The room that `hold` would take."""
        return length - BLOCK * sum(1 for _ in takewhile(self._holders.__contains__, call.blocks))

    def hold(self, call: Tokens, length: int) -> int:
        """Take room for the call's first `length` tokens; returns how many need no prefill."""
        needed = self.needed(call, length)
        found = list(takewhile(lambda b: b in self._holders or b in self._freed, call.blocks))
        cached = len(found) * BLOCK
        if len(found) < len(call.blocks):
            cached += self._claim_tail(found[-1] if found else 0, call.prompt[cached:-1])
        elif call in self._freed:
            cached += self._forget(call)
        for block in call.blocks:
            if block in self._freed:
                self._forget(block)
        self._holders.update(call.blocks)
        self.grow(needed)
        return min(cached, length - 1) // BLOCK * BLOCK

    def grow(self, tokens: int) -> None:
        self.used += tokens
        while self._freed and (excess := self.used + self._freed_tokens - self.capacity) > 0:
            oldest, size = next(iter(self._freed.items()))
            if isinstance(oldest, Tokens) and size > excess:
                self._freed[oldest] -= excess
                self._freed_tokens -= excess
            else:
                self._forget(oldest)

    def release(self, call: Tokens, length: int) -> None:
        self._free(call, length - call.shared)
        self._tails.setdefault(_root(call), []).append(call)
        for block in reversed(call.blocks):
            self._holders[block] -= 1
            if not self._holders[block]:
                del self._holders[block]
                self._free(block, BLOCK)

    def _free(self, key: int | Tokens, tokens: int) -> None:
        self.used -= tokens
        self._freed[key] = tokens
        self._freed_tokens += tokens

    def _forget(self, key: int | Tokens) -> int:
        tokens = self._freed.pop(key)
        self._freed_tokens -= tokens
        if isinstance(key, Tokens):
            siblings = self._tails[_root(key)]
            siblings.remove(key)
            if not siblings:
                del self._tails[_root(key)]
        return tokens

    def _claim_tail(self, root: int, wanted: list[int]) -> int:
        """A continuation finds what an earlier call wrote after the same prompt blocks."""
        for earlier in reversed(self._tails.get(root, ())):
            if earlier.tail(2 * BLOCK) == wanted[: 2 * BLOCK]:
                return shared_length(earlier.tail(self._forget(earlier)), wanted)
        return 0


def _root(call: Tokens) -> int:
    return call.blocks[-1] if call.blocks else 0
