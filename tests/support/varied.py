"""A model for every method, whose replies vary with the call's id and with nothing else."""

import random

from support.lanes import verdict
from support.scripted import OBJECT, PASS, UNREADABLE

from minicpm_math.simulator.model import Script

_WORDS = {
    "vs": ["A", "B"],
    "run-off": ["A", "B"],
    "keep": ["A", "B"],
    "lazy": ["CLEAR", "DEFECT"],
    "doubts": ["NONE", "NONE", "SOME"],
    "labels": ["REAL", "ROUTINE"],
    "fusion": ["ACCEPT", "REPAIR"],
    "audit": ["CERTIFIED", "CERTIFIED", "REJECTED"],
    "triage": ["NEW", "SAME"],
    "step": ["CLEAR", "DEFECT"],
    "attack": ["CLEAR", "DEFECT"],
    "obligation": ["CLEAR", "DEFECT"],
}


def varied(ask):
    dice = random.Random(f"{ask.problem}/{ask.call}")
    step = next((word for word in _WORDS if word in ask.call), None)
    if step:
        script = verdict(dice.choice(_WORDS[step]))
    elif ".v" in ask.call:
        script = dice.choices([PASS, OBJECT, UNREADABLE], [6, 3, 1])[0]
    else:
        answer = 7 if ask.call in ("S1", "S2", "S3", "S4") else dice.randrange(3)
        text = f"The argument of {ask.call} gives \\boxed{{{answer}}}."
        script = Script("Nearly there.", text, forced_answer=text)
    return script.padded(dice.randrange(100, 700))
