"""Finding the passage of a proof that a reviewer means."""

import re
from functools import lru_cache
from itertools import pairwise

_QUOTE = re.compile(
    r"\"([^\"\n]{4,600})\"|“([^“”\n]{4,600})”|`([^`\n]{4,600})`|^> ?(.{4,600})$", re.M
)
_SENTENCE = re.compile(r"\S.*?(?:[.!?](?=\s)|$)", re.M)
_WORD = re.compile(r"\w+")
# Reviewers drop or change spacing, emphasis and the delimiters of formulas when they quote.
_KEPT = re.compile(r"\\[()\[\]]|([^\s$*{}])")
_LEAST_QUOTE = 4
_LEAST_SHARED = 2
_LEAST_OVERLAP = 0.35


def squeeze(text: str) -> str:
    return "".join(_KEPT.findall(text)).lower()


def quotes(text: str) -> list[str]:
    return [found[found.lastindex or 0] for found in _QUOTE.finditer(text)]


def locate(objection: str, proof: str) -> tuple[int, int] | None:
    """The span of the first quotation that the proof holds; else of the sentence most like one."""
    places, squeezed = _letters(proof)
    quoted = quotes(objection)
    for quote in quoted:
        parts = [squeeze(part).strip(".,") for part in re.split(r"\.\.\.|…", quote)]
        part = max(parts, key=len)
        if len(part) >= _LEAST_QUOTE and (at := squeezed.find(part)) >= 0:
            return places[at], places[at + len(part) - 1] + 1
    return _likest_sentence([*quoted, objection], proof)


# The objections of one review, and the reviews of one proof, come together.
@lru_cache(maxsize=1)
def _letters(proof: str) -> tuple[list[int], str]:
    places = [found.start() for found in _KEPT.finditer(proof) if found[1]]
    return places, "".join(proof[place].lower()[0] for place in places)


@lru_cache(maxsize=1)
def _sentences(proof: str) -> list[tuple[set[tuple[str, str]], tuple[int, int]]]:
    found = ((_pairs(sentence[0]), sentence.span()) for sentence in _SENTENCE.finditer(proof))
    return [(pairs, span) for pairs, span in found if len(pairs) >= _LEAST_SHARED]


def _likest_sentence(texts: list[str], proof: str) -> tuple[int, int] | None:
    for pairs in map(_pairs, texts[:8]):
        shared, _, span = max(
            (
                (len(pairs & own), -span[0], span)
                for own, span in _sentences(proof)
                if len(pairs & own) >= _LEAST_OVERLAP * min(len(own), len(pairs))
            ),
            default=(0, 0, None),
        )
        if shared >= _LEAST_SHARED:
            return span
    return None


def _pairs(text: str) -> set[tuple[str, str]]:
    return set(pairwise(_WORD.findall(text.lower())))
