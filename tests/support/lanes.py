"""Scripts for the lanes and the deep method."""

from minicpm_math.simulator.model import Script


def verdict(word, reasons="My reasons."):
    return Script("Weighing it.", f"{reasons}\nVerdict: \\boxed{{{word}}}")


def proof(name, answer=1):
    return Script("Thinking.", f"The argument called {name} gives \\boxed{{{answer}}}.")


def prefers(name):
    """A judge that picks the proof of that name, and the first one if neither is."""

    def judge(ask):
        second = ask.messages[0]["content"].partition("<proof B>")[2].partition("</proof B>")[0]
        return verdict("B" if f"called {name} " in second else "A")

    return judge


SMOOTH_LANES = {
    "*.vs.*": verdict("A"),
    "*.keep.*": verdict("A"),
    "*.doubts*": verdict("NONE"),
    "*.lazy*": verdict("CLEAR"),
    "*.fusion*": verdict("ACCEPT"),
    "*audit*": verdict("CERTIFIED"),
    "L?.?.[sao]*": verdict("CLEAR"),
    "L?.r?*": Script("", r"\boxed{VALID}"),
    "L?*": lambda ask: proof(ask.call[:2]),
}


def smooth_but(changes):
    return changes | {k: v for k, v in SMOOTH_LANES.items() if k not in changes}
