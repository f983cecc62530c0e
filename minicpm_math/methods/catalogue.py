"""The methods, by the name under which a run records them."""

from collections.abc import Awaitable, Callable
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from minicpm_math.runs.records import Outcome

if TYPE_CHECKING:
    from minicpm_math.methods.session import Session

Method = Callable[["Session"], Awaitable[Outcome]]

PROOF_METHODS = {
    "swarm": "swarm:prove",
    "lanes": "lanes:prove",
    "deep": "deep:prove",
}
"""Those that a profile can choose."""

METHODS = PROOF_METHODS | {
    "vote": "vote:solve",
    "verify": "verify:verify",
    "samples": "samples:sample_proofs",
}

STEERABLE = ("swarm", "vote", "lanes", "deep")
"""Those to which a person can add provers or solvers."""


def method_named(name: str) -> Method:
    method: Method = resolve_name(f"{__package__}.{METHODS[name]}")
    return method
