"""The help screen and the command palette. Both are made from the keys of the screen in view."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from textual.app import SystemCommand
from textual.binding import Binding
from textual.content import Content
from textual.dom import DOMNode
from textual.screen import Screen
from textual.widgets import Input, TextArea

from .dialogs import Notice


def _described(node: DOMNode) -> Iterator[Binding]:
    """A node's own keys, without those for scrolling and editing that it inherits."""
    for kind in type(node).__mro__:
        if not kind.__module__.startswith("textual."):
            for binding in vars(kind).get("BINDINGS", ()):
                full = binding if isinstance(binding, Binding) else Binding(*binding)
                if full.description and not full.system:
                    yield full


def _keys(screen: Screen[Any]) -> Iterator[tuple[DOMNode, Binding]]:
    focused = screen.focused
    nodes = (focused or screen).ancestors_with_self
    for node in nodes:
        if not isinstance(node, Input | TextArea):
            yield from ((node, binding) for binding in _described(node))


def _key_name(screen: Screen[Any], binding: Binding) -> str:
    first = Binding(binding.key.split(",")[0], binding.action, key_display=binding.key_display)
    return screen.app.get_key_display(first).replace("^", "ctrl+")


def help_screen(screen: Screen[Any]) -> Notice:
    """Every key, including those that do not apply just now."""
    lines = [Content(f"{screen.HELP.strip()}\n")] if screen.HELP else []
    listed = {
        (_key_name(screen, key), key.tooltip or key.description): None for _, key in _keys(screen)
    }
    lines += [
        Content.assemble((f"{name:>9}  ", "bold $text-accent"), text) for name, text in listed
    ]
    return Notice("Help", Content("\n").join(lines))


def commands(screen: Screen[Any]) -> Iterator[SystemCommand]:
    active = {(found.node, found.binding.action) for found in screen.active_bindings.values()}
    for node, binding in _keys(screen):
        applies = node is screen.app or (node, binding.action) in active
        if applies and binding.action != "command_palette":
            about = f"{binding.tooltip or binding.description} ({_key_name(screen, binding)})"
            run = partial(screen.app.run_action, binding.action, node)
            yield SystemCommand(binding.description, about, run)
