"""Requests that any screen can post, so that screens need not import each other."""

from dataclasses import dataclass

from textual.message import Message

from minicpm_math.runs.folder import RunFolder
from minicpm_math.runs.state import ProblemState


@dataclass
class OpenCall(Message):
    """Show one call's prompt, thinking, answer and script."""

    state: ProblemState
    call: str


@dataclass
class OpenRun(Message):
    """Show a run read-only, following it if it is being written: one problem's swarm, or all."""

    folder: RunFolder
    problem: str | None = None


@dataclass
class ResumeRun(Message):
    folder: RunFolder
