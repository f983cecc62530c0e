"""How many proofs the swarm works on at once, and how hard it checks each.

A proof that comes quickly is nearly always right, and nearly every false acceptance is of a proof
that took long. So the swarm starts narrow, and spends on signs of doubt.
"""

from dataclasses import dataclass

from minicpm_math.methods.profile import Profile

_FAILURES_TO_WIDEN = 2


@dataclass(slots=True)
class Doubt:
    """What one problem's attempts have shown so far."""

    profile: Profile
    ran_long: bool = False
    disagreed: bool = False
    """Two proofs end in different answers."""
    failures: int = 0
    """Attempts that ended with no accepted proof."""

    @property
    def adaptive(self) -> bool:
        return self.profile.adaptive and self.profile.early_stop

    def may_write(self, writing: int, checks: int) -> bool:
        """Nothing new starts while a proof awaits its verdict, which may end the search."""
        hard = self.ran_long or self.disagreed
        stuck = self.failures >= _FAILURES_TO_WIDEN
        width = self.profile.opening_provers + hard + stuck
        return not self.adaptive or (checks == 0 and writing < width)

    def may_check(self, checks: int) -> bool:
        """Most first proofs pass, and then a second check beside theirs was wasted."""
        return not self.adaptive or checks == 0

    def further_reviews(self, tokens: int, *, forced: bool) -> int:
        """For a proof that has passed the usual reviews, and whose writer used `tokens`."""
        long = self.profile.long_thought is not None and tokens > self.profile.long_thought
        suspect = long or forced or self.disagreed
        return self.profile.extra_verifiers if self.adaptive and suspect else 0
