"""The methods, by the name under which a run records them."""

from collections.abc import Awaitable, Callable
from pkgutil import resolve_name

from minicpm_math.methods.session import Session
from minicpm_math.runs.records import Outcome

Method = Callable[[Session], Awaitable[Outcome]]

METHODS = {
    "swarm": "swarm:prove",
    "vote": "vote:solve",
    "verify": "verify:verify",
    "samples": "samples:sample_proofs",
    "lanes": "lanes:prove",
    "deep": "deep:prove",
}

STEERABLE = ("swarm", "vote", "lanes", "deep")
"""Those to which a person can add provers or solvers."""


def method_named(name: str) -> Method:
    method: Method = resolve_name(f"{__package__}.{METHODS[name]}")
    return method
