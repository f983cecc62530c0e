"""A call's text as one document, searchable and scrollable at any length while it grows."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import accumulate, groupby

from minicpm_math.runs.state import CallState, Transcript

from ..canvas import Canvas
from ..rows import Ink, Row, heading
from ..wrapping import Flow

Place = tuple[int, int]
"""A section's number, and an offset in its text."""


@dataclass
class Section:
    title: str
    ink: Ink
    text: Callable[[], Transcript]
    flow: Flow = field(default_factory=lambda: Flow(1))
    top: int = 0
    """The row of its heading."""

    def starts(self) -> list[int]:
        return list(accumulate(map(len, self.flow.rows), initial=0))


def _prompt(call: CallState) -> Transcript:
    text, messages = Transcript(), call.asked.messages
    turns = (f"{m.role.upper()}\n{m.content}" if len(messages) > 1 else m.content for m in messages)
    text.append("\n\n".join(turns))
    return text


class TranscriptView(Canvas, can_focus=True):
    DEFAULT_CSS = "TranscriptView { overflow-y: scroll; padding-left: 1; }"

    def __init__(self, call: CallState) -> None:
        super().__init__()
        prompt = _prompt(call)
        self.sections = [
            Section("Prompt", "muted", lambda: prompt),
            Section("Thinking", "plain", lambda: call.thinking),
            Section("Answer", "plain", lambda: call.answer),
        ]
        self.following = True
        """The view stays at the end for as long as the reader does."""
        self.pattern: re.Pattern[str] | None = None
        self.matches: list[Place] = []
        self.match = 0
        self._marked = (0, 0)
        self._width = 0

    def draw(self, width: int, height: int) -> list[Row]:
        top = self._catch_up(width, height)
        rows: list[Row] = []
        for section in self.sections:
            lines, first = section.flow.rows, max(top - section.top - 1, 0)
            if top <= section.top:
                rows.append(heading(section.title, width, "" if lines else "empty"))
            rows += self._marked_rows(section, first, first + max(height - len(rows), 0))
            if top <= section.top + len(lines) + 1:
                rows.append([])
        return rows

    def _catch_up(self, width: int, height: int) -> int:
        """Wrap what is new, and give the first row to show."""
        reading = None
        if width != self._width:
            reading = self._place_at(self.scroll_offset.y) if self._width else None
            self._width = width
            for section in self.sections:
                section.flow = Flow(width)
        total = 0
        for section in self.sections:
            section.top = total
            total += len(section.flow.follow(section.text())) + 2
        self.reach(total - 1)
        top = self.scroll_offset.y if reading is None else self._locate(reading)[0]
        last = max(total - 1 - height, 0)
        top = last if self.following else min(top, last)
        if reading is not None and self.matches:
            self._marked = self._locate(self.matches[self.match])
        if top != self.scroll_offset.y:
            # Set quietly: this frame is already being drawn at the new place.
            self.set_reactive(Canvas.scroll_y, top)
            self.set_reactive(Canvas.scroll_target_y, top)
            self.vertical_scrollbar.position = top
        return top

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        self.following = new_value >= self.max_scroll_y
        super().watch_scroll_y(old_value, new_value)

    def _marked_rows(self, section: Section, first: int, last: int) -> list[Row]:
        lines = section.flow.rows
        if self.pattern is None:
            return [[(line.rstrip(), section.ink)] for line in lines[first:last]]
        # A match can begin on the row before the view, or end on the one after.
        before = max(first - 1, 0)
        around = lines[before : last + 1]
        starts = list(accumulate(map(len, around), initial=0))
        inks: list[Ink] = [section.ink] * starts[-1]
        for found in self.pattern.finditer("".join(around)):
            y = bisect_right(starts, found.start()) - 1
            current = (section.top + 1 + before + y, found.start() - starts[y]) == self._marked
            ink: Ink = "cursor" if current else "found"
            inks[found.start() : found.end()] = [ink] * len(found[0])
        rows = [
            list(zip(line.rstrip(), inks[start:], strict=False))
            for line, start in zip(around, starts, strict=False)
        ]
        return [_merged(row) for row in rows[first - before : last - before]]

    def _place_at(self, y: int) -> Place:
        number = bisect_right([section.top for section in self.sections], y) - 1
        section = self.sections[number]
        return number, sum(map(len, section.flow.rows[: max(y - section.top - 1, 0)]))

    def _locate(self, place: Place) -> tuple[int, int]:
        """The row and column of `place`."""
        section = self.sections[place[0]]
        starts = section.starts()
        y = bisect_right(starts, place[1]) - 1
        return section.top + 1 + y, place[1] - starts[y]

    def search(self, words: str) -> None:
        """Go to the first match from the top of the view on. Case and line breaks are ignored."""
        parts = map(re.escape, words.split())
        self.pattern = re.compile(r"\s+".join(parts), re.IGNORECASE) if words.strip() else None
        self._find()
        self._show(bisect_left(self.matches, self._place_at(self.scroll_offset.y)))

    def step(self, by: int) -> None:
        # Text may have arrived since the last search.
        self._find()
        self._show(self.match + by)

    def _find(self) -> None:
        self.matches = [
            (number, found.start())
            for number, section in enumerate(self.sections)
            for found in (self.pattern.finditer("".join(section.flow.rows)) if self.pattern else ())
        ]

    def _show(self, match: int) -> None:
        if self.matches:
            self.match = match % len(self.matches)
            self._marked = self._locate(self.matches[self.match])
            if not 0 <= self._marked[0] - self.scroll_offset.y < self.size.height:
                self.scroll_to(y=self._marked[0] - self.size.height // 2, animate=False)
            self.following = False
        self.repaint()

    def show_section(self, number: int) -> None:
        self.scroll_to(y=self.sections[number].top, animate=False)

    def action_scroll_end(self) -> None:
        self.following = True
        self.repaint()


def _merged(characters: Row) -> Row:
    return [("".join(c for c, _ in run), ink) for ink, run in groupby(characters, lambda c: c[1])]
