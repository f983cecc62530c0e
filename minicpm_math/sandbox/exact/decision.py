"""The app's side of an exact check: the script that decides a request, and its result."""

import json
from dataclasses import dataclass
from typing import Literal

SEARCH_S = 20
TIMEOUT_S = SEARCH_S + 10
"""For the sandbox, which steps in only if a solver overruns the search's own limit."""


@dataclass(frozen=True, slots=True)
class Decision:
    outcome: Literal["holds", "counterexample", "undecided"]
    detail: str
    """How it was shown, the values that break the claim, or why nothing is known."""


def deciding_script(request: str, seconds: float = SEARCH_S) -> str:
    """The request travels as a string literal, so nothing in it runs or prints."""
    return f"from {__package__}.decide import main\nmain({request!r}, {seconds})\n"


def read_decision(stdout: str, exit: str) -> Decision:
    if exit != "ok":
        return Decision("undecided", "The solver ran out of time or memory, or could not run.")
    return Decision(**json.loads(stdout.splitlines()[-1]))
