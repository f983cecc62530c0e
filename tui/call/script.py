"""A lab's script, highlighted, beside what it printed."""

from textual.app import ComposeResult
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.highlight import highlight
from textual.widgets import Static

from minicpm_math.runs.state import ScriptState

from ..wrapping import shown


class ScriptView(Horizontal):
    DEFAULT_CSS = """
    ScriptView > VerticalScroll {
        width: 3fr; padding: 0 1;
        border: round $foreground 32%; border-title-color: $foreground; border-title-style: bold;
        scrollbar-size-vertical: 1;
        &:focus { border: heavy $accent; }
        &#output { width: 2fr; }
    }
    """

    def __init__(self) -> None:
        super().__init__()
        self._shown: object = None

    def compose(self) -> ComposeResult:
        for name in ("script", "output"):
            box = VerticalScroll(Static(), id=name)
            box.border_title = name.title()
            yield box

    def show(self, script: ScriptState) -> None:
        if self._shown == (now := (script.code, script.result)):
            return
        self._shown, result = now, script.result
        self.query_one("#script Static", Static).update(
            highlight(shown(script.code), language="python")
        )
        output = shown(result.output) or "It printed nothing." if result else "It has not finished."
        self.query_one("#output Static", Static).update(Content(output))
        if result:
            self.query_one(
                "#output"
            ).border_title = f"Output · {result.exit} · {result.seconds:.1f} s"
