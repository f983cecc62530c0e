"""Compare two answers."""

from minicpm_math.answers.expressions import parse
from minicpm_math.answers.normalise import normalise
from minicpm_math.answers.values import same_value


def compare(gold: str, answer: str) -> str:
    return "equal" if same_value(parse(normalise(gold)), parse(normalise(answer))) else "different"


def sketch(answer: str) -> str:
    return "other"
