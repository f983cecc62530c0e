"""Finding the passage of a proof that a reviewer means."""

import re
from itertools import pairwise

_QUOTE = re.compile(
    r"\"([^\"\n]{4,600})\"|“([^”\n]{4,600})”|`([^`\n]{4,600})`|^> ?(.{4,600})$", re.M
)
_SENTENCE = re.compile(r"\S.*?(?:[.!?](?=\s)|$)", re.M)
_WORD = re.compile(r"\w+")
# Reviewers drop or change spacing, emphasis and the delimiters of formulas when they quote.
_KEPT = re.compile(r"\\[()\[\]]|([^\s$*{}])")
_LEAST_QUOTE = 4
_LEAST_OVERLAP = 0.35


def squeeze(text: str) -> str:
    return "".join(_KEPT.findall(text)).lower()


def quotes(text: str) -> list[str]:
    return [found[found.lastindex or 0] for found in _QUOTE.finditer(text)]


def locate(objection: str, proof: str) -> tuple[int, int] | None:
    """The span of the first quotation that the proof holds; else of the sentence most like one."""
    kept = [found for found in _KEPT.finditer(proof) if found[1]]
    squeezed = "".join(found[1].lower()[0] for found in kept)
    quoted = quotes(objection)
    for quote in quoted:
        parts = [squeeze(part).strip(".,") for part in re.split(r"\.\.\.|…", quote)]
        part = max(parts, key=len)
        if len(part) >= _LEAST_QUOTE and (at := squeezed.find(part)) >= 0:
            return kept[at].start(), kept[at + len(part) - 1].end()
    return _likest_sentence([*quoted, objection], proof)


def _likest_sentence(texts: list[str], proof: str) -> tuple[int, int] | None:
    sentences = [(_pairs(found[0]), found.span()) for found in _SENTENCE.finditer(proof)]
    for pairs in map(_pairs, texts[:8]):
        shared, _, span = max(
            (
                (len(pairs & own), -span[0], span)
                for own, span in sentences
                if len(pairs & own) >= _LEAST_OVERLAP * min(len(own), len(pairs))
            ),
            default=(0, 0, None),
        )
        if shared >= 2:
            return span
    return None


def _pairs(text: str) -> set[tuple[str, str]]:
    return set(pairwise(_WORD.findall(text.lower())))
