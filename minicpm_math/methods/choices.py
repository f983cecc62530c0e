"""Reading a one-word verdict, the least structure that a small model can be trusted with."""

import re
from collections.abc import Mapping, Sequence
from functools import cache

from minicpm_math.methods.verdicts import as_copied, own_words, plain

Choices = Mapping[str, Sequence[str]]
"""Each verdict, with the other words that models use for it."""

_LABEL = r"\b(?:verdict|winner|choice|decision|final answer)[\s{}]{0,6}(?:is|[:=])[\s{}:]{0,9}"
_BOX = r"\\boxed[\s{]{1,6}"


@cache
def _pattern(words: tuple[str, ...]) -> re.Pattern[str]:
    word = "|".join(re.escape(word) for word in sorted(words, key=len, reverse=True))
    return re.compile(
        rf"(?:(?P<label>{_LABEL})(?:{_BOX})?|{_BOX}(?P<inner>{_LABEL})?|^[ \t]{{0,8}})"
        rf"(?:(?:proof|version)[\s{{}}]{{1,4}})?(?P<word>{word})(?=[ \t]{{0,3}}(?:[}}.!]|$))",
        re.I | re.M,
    )


def read_choice(reply: str, choices: Choices, source: str) -> str | None:
    """The reply's last verdict that cannot be a copy of something in `source`.

    A verdict is labelled ("Verdict: accept"), boxed, or alone on the reply's last line. A labelled
    one outweighs the others, so a proof whose answer is a boxed A does not cost A its votes.
    """
    meaning = {word.lower(): name for name, words in choices.items() for word in (name, *words)}
    pattern = _pattern(tuple(meaning))

    def verdicts(text: str) -> list[tuple[str, bool, int]]:
        return [
            (meaning[word], bool(found["label"] or found["inner"]), found.end())
            for found in pattern.finditer(text)
            if (word := found["word"].lower()) in meaning
        ]

    planted = verdicts(as_copied(source))
    planted_bare = {name for name, _, _ in planted}
    planted_labelled = {name for name, labelled, _ in planted if labelled}
    text = plain(own_words(reply))
    found = verdicts(text)
    if labelled := [name for name, labelled, _ in found if labelled]:
        return next((name for name in reversed(labelled) if name not in planted_labelled), None)
    if not found:
        return None
    name, _, end = found[-1]
    closes = not re.search(r"\w", text[end:]) or text[end:].lstrip().startswith("}")
    return name if closes and name not in planted_bare else None


def without_verdict(reply: str) -> str:
    """The reasons alone, so that the next reader cannot mistake the verdict for its own."""
    lines = reply.strip().splitlines()
    kept = [line for line in lines if not re.match(rf"\W{{0,6}}{_LABEL}", plain(line), re.I)]
    return re.sub(r"\\boxed\{(?:\\text\{)?([A-Za-z ]{4,40})\}+", r"\1", "\n".join(kept)).strip()
