"""How many proofs the swarm works on at once, how hard it checks each, and when it gives up.

A proof that comes quickly is nearly always right. Long thoughts are where the flawed proofs are,
and where most of the cost is. docs/cost.md has the measurements.
"""

from dataclasses import dataclass

from minicpm_math.methods.profile import Profile

_FAILURES_TO_WIDEN = 2
# A long attempt costs about this many short ones in GPU time, and after it others seldom do better.
_LONG_ATTEMPT_WORTH = 4


@dataclass(slots=True)
class Doubt:
    """What one problem's attempts have shown so far."""

    profile: Profile
    ran_long: bool = False
    """A thought has passed `long_thought`, even if it has not ended."""
    disagreed: bool = False
    """Two proofs end in different answers."""
    failures: int = 0
    long_failures: int = 0

    @property
    def adaptive(self) -> bool:
        return self.profile.adaptive and self.profile.early_stop

    def fail(self, tokens: int) -> None:
        """An attempt whose writer used `tokens` ended with no accepted proof."""
        self.failures += 1
        self.long_failures += self.is_long(tokens)

    @property
    def exhausted(self) -> bool:
        """Long failures have used up the provers' ceiling, so only repairs are left to try."""
        return self.adaptive and self.long_failures * _LONG_ATTEMPT_WORTH >= self.profile.provers

    @property
    def repairs(self) -> int:
        """How many proofs the next round repairs."""
        return -(-self.profile.repairs // 2) if self.exhausted else self.profile.repairs

    def may_prove(self, writing: int, checks: int) -> bool:
        """No prover starts while a proof awaits its verdict, which may end the search."""
        doubtful = self.ran_long or self.disagreed or self.failures >= _FAILURES_TO_WIDEN
        room = writing < self.profile.opening_provers + doubtful
        return not self.adaptive or (room and checks == 0 and not self.exhausted)

    def may_check(self, checks: int) -> bool:
        """Most first proofs pass, and then a second check beside theirs was wasted."""
        return not self.adaptive or checks == 0

    def further_reviews(self, tokens: int, *, forced: bool) -> int:
        """For a proof that has passed the usual reviews, and whose writer used `tokens`."""
        suspect = self.is_long(tokens) or forced or self.disagreed
        return self.profile.extra_verifiers if self.adaptive and suspect else 0

    def is_long(self, tokens: int) -> bool:
        return self.profile.long_thought is not None and tokens > self.profile.long_thought
