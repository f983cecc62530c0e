"""Requests that any screen can post, so that screens need not import each other."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from textual.message import Message

if TYPE_CHECKING:
    from minicpm_math.engine.engine import Engine
    from minicpm_math.runs.folder import RunFolder
    from minicpm_math.runs.state import ProblemState


@dataclass
class OpenCall(Message):
    """Show one call's prompt, thinking, answer and script."""

    state: "ProblemState"
    call: str


@dataclass
class OpenRun(Message):
    """Show a run read-only, following it if it is being written: one problem's swarm, or all."""

    folder: "RunFolder"
    problem: str | None = None


@dataclass
class ResumeRun(Message):
    folder: "RunFolder"


@dataclass
class StartRun(Message):
    """Run the engine that `build` gives. If it raises, the person is told why."""

    build: Callable[[], "Engine"]
