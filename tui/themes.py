"""The app's own dark and light themes, and the memory of which theme was chosen."""

from contextlib import suppress
from pathlib import Path

from textual.theme import Theme

from minicpm_math.folders import config_file

DARK = Theme(
    name="blackboard",
    primary="#5aa9e6",
    secondary="#7d8fb3",
    accent="#c792ea",
    success="#5fd38d",
    warning="#f2b84b",
    error="#f2647a",
    foreground="#dfe4ee",
    background="#11151c",
    surface="#1a202b",
    panel="#252d3c",
    variables={"footer-background": "#1a202b"},
)
LIGHT = Theme(
    name="paper",
    primary="#1c6fc4",
    secondary="#55627d",
    accent="#8b3fd1",
    success="#17914d",
    warning="#b87400",
    error="#d12d48",
    foreground="#1b2230",
    background="#fcfbf7",
    surface="#efede5",
    panel="#e2dfd4",
    dark=False,
    variables={"footer-background": "#efede5"},
)


def _memory() -> Path:
    return config_file().with_name("theme")


def remembered() -> str | None:
    with suppress(OSError, ValueError):
        return _memory().read_text().strip()
    return None


def remember(name: str) -> None:
    # A read-only home folder costs only the memory.
    with suppress(OSError):
        _memory().parent.mkdir(parents=True, exist_ok=True)
        _memory().write_text(f"{name}\n")
