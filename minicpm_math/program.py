"""The name by which this program was started, for commands that a person will paste."""

import os
import re

PROGRAM = os.environ.get("MINICPM_MATH_PROGRAM") or "minicpm-math"


def as_started(advice: str) -> str:
    return re.sub(r"(?<![\w/-])minicpm-math(?= [a-z]|`)", lambda _: PROGRAM, advice)
