"""When a vote is settled, and how many more samples it needs until then.

Wrong answers mostly scatter, so a rival that comes up twice is a far stronger warning than several
strays: the leader has to dominate its best rival, and the others do not count. Within a problem,
wrong samples also tend to be the longer ones. Only finished samples are looked at, so the same
ballots in the same order always give the same decisions. docs/cost.md has the measurements.
"""

import math
from dataclasses import dataclass, replace

from minicpm_math.methods.profile import Profile

# Added to each length, so that a difference of a few hundred tokens means little.
_LENGTH_FLOOR = 1000


@dataclass(frozen=True, slots=True)
class VoteRule:
    dominance: float
    """How many times its best rival's weight the leader needs."""
    caution: float = 2.1
    """The weight that it needs on top of that while samples have cost nothing."""
    patience_tokens: float = 220_000
    """The spending at which no caution is left."""
    length_power: float = 0.5
    """A sample weighs (the problem's typical length / its length) to this power."""
    closing: float = 0.6
    """A lead of over one vote, and over this share of the samples left, is as good as final."""
    spare: int = 4
    """Samples beyond those needed, for a problem that has a GPU to itself."""
    eager: bool = False
    """Start every sample at once, and stop only when the leader cannot be overtaken."""
    stops: bool = True


PUBLISHED = VoteRule(dominance=math.inf, eager=True)


def rule_of(profile: Profile) -> VoteRule:
    if not profile.early_stop:
        return replace(PUBLISHED, stops=False)
    return VoteRule(profile.dominance) if profile.adaptive else PUBLISHED


@dataclass(slots=True)
class _Support:
    votes: int = 0
    unmeasured: int = 0
    brevity: float = 0.0


class Poll:
    """The samples of one problem, as they finish. Weights only decide when to stop: the answer
    is always the one with the most votes."""

    def __init__(self, rule: VoteRule, ceiling: int) -> None:
        self.rule = rule
        self.left = ceiling
        """Samples that have not finished, whether or not they have started."""
        self.lead = 0
        self._buckets: dict[str, _Support] = {}
        self._spent = 0
        self._measured = 0
        self._log_lengths = 0.0
        self._most = 0

    def add(self, bucket: str | None, tokens: int, *, reasoned: bool = True) -> None:
        """A program's vote is not `reasoned`: its length says nothing beside a solver's."""
        self.left -= 1
        self._spent += tokens
        if bucket is None:
            return
        support = self._buckets.get(bucket) or self._buckets.setdefault(bucket, _Support())
        support.votes += 1
        if reasoned:
            self._measured += 1
            self._log_lengths += math.log(tokens + _LENGTH_FLOOR)
            support.brevity += (tokens + _LENGTH_FLOOR) ** -self.rule.length_power
        else:
            support.unmeasured += 1
        *_, second, self._most = sorted([0, *[s.votes for s in self._buckets.values()]])
        self.lead = self._most - second

    @property
    def certain(self) -> bool:
        """No samples that are left could change the answer."""
        return self.lead > self.left or self.left == 0

    def wanted(self, idle: int = 0) -> int:
        """How many samples should be running; 0 once the vote is settled.

        That is the fewest that could settle it, since the saving lies in samples never started,
        and some spares if the server has `idle` places that no other problem wants.
        """
        if self.certain and self.rule.stops:
            return 0
        if self.rule.eager:
            return self.left
        needed = self._needed()
        return needed and min(self.left, max(needed, min(idle, needed + self.rule.spare)))

    def _needed(self) -> int:
        """The fewest further votes for the leader, of typical length, that would settle it."""
        if not self._measured:
            return max(1, 2 - self.lead)
        rule, typical = self.rule, math.exp(self._log_lengths / self._measured)
        margin = self._margin(typical**rule.length_power)
        for more in range(self.left):
            lead, spent = self.lead + more, self._spent + more * (typical - _LENGTH_FLOOR)
            dominant = margin + more >= rule.caution * max(0, 1 - spent / rule.patience_tokens)
            closing = lead > max(1, rule.closing * (self.left - more))
            if lead > 0 and self._most + more > 1 and (dominant or closing):
                return more
        return self.left

    def _margin(self, scale: float) -> float:
        ranked = [(s.votes, s.unmeasured + scale * s.brevity) for s in self._buckets.values()]
        ranked.sort()
        _, leader = ranked.pop()
        return leader - self.rule.dominance * max([0.0, *[weight for _, weight in ranked]])
