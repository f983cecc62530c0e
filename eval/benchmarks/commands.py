"""Every command through each interface that has it, at its usual size and at ten times that.

Usage: python eval/benchmarks/commands.py
"""

import json
import os
import random
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from measuring import APP, private_variables, problem, publish, serving, table
from screens_terminal import Terminal

from minicpm_math.simulator.model import Ask, Script

REPEATS = 3
STATEMENT = "Find the least such number, and prove that it is the least."
THOUGHT_TOKENS, REVIEW_TOKENS, BATCH_TOKENS = 30_000, 6_000, 3_000

_API = """import asyncio, json, pathlib, sys, minicpm_math
name, texts, options = json.loads(sys.argv[1])
asyncio.run(getattr(minicpm_math, name)(*map(pathlib.Path, texts), **options))"""


def proof(seed: str, steps: int = 40) -> str:
    draw = random.Random(seed)
    lines = (
        rf"Since $a_{{{n}}} \le \frac{{{draw.randrange(999)}}}{{n^2 + 1}}$, the sum "
        rf"$\sum_{{k=1}}^{{{n}}} a_k$ is at most $\sqrt{{{draw.randrange(999)}}}$, as claimed."
        for n in range(steps)
    )
    return "\n\n".join(lines) + r" So it is \boxed{7}."


def model(ask: Ask) -> Script:
    if names := re.findall(r"# Submission (\w+)", ask.prompt):
        return Script(answer=f"SCORE {names[0]}: 7").padded(BATCH_TOKENS)
    single = ask.problem == "problem"
    if ask.call.endswith("lab"):
        script = Script(answer="```python\nprint('PASS', sum(range(99)))\n```")
    elif ".v" in ask.call:
        script = Script(answer="Grade: 7")
    elif ask.call.startswith("S"):
        seed = f"{ask.problem}/{ask.call}"
        answer = random.Random(seed).choice(["7", "7", "7.0", r"\frac{14}{2}", r"\sqrt{50}"])
        script = Script(answer=rf"\boxed{{{answer}}}")
    else:
        script = Script(answer=proof(f"{ask.problem}/{ask.call}"))
    long = REVIEW_TOKENS if "." in ask.call else THOUGHT_TOKENS
    return script.padded(long if single else BATCH_TOKENS)


@dataclass(frozen=True)
class Stopwatch:
    home: Path
    url: str
    numbers: Iterator[int]

    def fresh(self) -> str:
        return str(self.home / f"out-{next(self.numbers)}")

    def file(self, text: str, suffix: str = ".txt") -> str:
        (path := Path(self.fresh() + suffix)).write_text(text, encoding="utf-8")
        return str(path)

    def process(self, *command: str) -> float:
        began, variables = time.perf_counter(), os.environ | private_variables(self.home)
        subprocess.run(command, env=variables, check=True, capture_output=True)
        return time.perf_counter() - began

    def screen(self, arguments: Sequence[str], sign: str) -> float:
        with Terminal([*APP, *arguments], private_variables(self.home)) as terminal:
            terminal.wait_for(sign, 600)
            return time.perf_counter() - terminal.started

    def three_ways(
        self, name: str, files: Sequence[str], sign: str, **options: object
    ) -> list[str]:
        """A command that has a screen and a function of the same name."""
        options |= {"base_url": self.url}
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
        arguments = [name, *files, *flags, "--no-early-stop"]
        call = json.dumps([name, files, options | {"early_stop": False}])
        return [
            typical(lambda: self.screen(arguments, sign)),
            typical(lambda: self.process(*APP, *arguments)),
            typical(lambda: self.process(sys.executable, "-c", _API, call)),
        ]

    def command(self, arguments: Callable[[], Sequence[str]]) -> list[str]:
        return ["", typical(lambda: self.process(*APP, *arguments())), ""]


def typical(measure: Callable[[], float], repeats: int = REPEATS) -> str:
    return f"{median(measure() for _ in range(repeats)):.2f}"


def rows(watch: Stopwatch, scale: int) -> Iterator[list[str]]:
    posed, server, size = [watch.file(STATEMENT)], f"--base-url={watch.url}", 30 * scale
    times = watch.three_ways("prove", posed, "found no flaw", provers=8 * scale)
    yield ["`prove`", f"{8 * scale} provers, all checked", *times]
    times = watch.three_ways("solve", posed, "Answer: ", solvers=16 * scale)
    yield ["`solve`", f"{16 * scale} solvers", *times]
    written = proof("own", 50 * scale)
    times = watch.three_ways("verify", [*posed, watch.file(written)], "found no flaw")
    yield ["`verify`", f"{len(written):,} characters", *times]

    lines = (json.dumps({"problem": problem(n).statement, "answer": "7"}) for n in range(size))
    data = watch.file("\n".join(lines), ".jsonl")
    times = watch.three_ways("bench", [data], rf"\b{size} of {size} (done|finished)", solvers=16)
    yield ["`bench`", f"{size} problems, 16 solvers each", *times]

    answers, proofs = watch.fresh(), watch.fresh()
    watch.process(*APP, "bench", data, server, "--out", answers)
    watch.process(*APP, "bench", data, server, "--out", proofs, "--mode=prove", "--early-stop")
    yield ["`score`", f"{16 * size:,} samples", *watch.command(lambda: ["score", answers])]
    times = watch.command(lambda: ["grade", proofs, server, "--grader", Path(watch.fresh()).name])
    yield ["`grade`", f"{size} proofs, twice each", *times]
    opening = typical(lambda: watch.screen(["browse", proofs], "Find the least"))
    listing = typical(lambda: watch.process(*APP, "browse", proofs))
    yield ["`browse`", f"{size} problems", opening, listing, ""]
    times = watch.command(lambda: ["export", proofs, "-o", watch.fresh() + ".html"])
    yield ["`export`", f"{size} proofs, as HTML", *times]


def report(watch: Stopwatch) -> str:
    starts = [
        ["`minicpm-math --help`", typical(lambda: watch.process(*APP, "--help"), 9)],
        [
            '`python -c "import openai"`',
            typical(lambda: watch.process(sys.executable, "-c", "import openai"), 9),
        ],
    ]
    paired = [row for pair in zip(rows(watch, 1), rows(watch, 10), strict=True) for row in pair]
    return f"""# How long each command takes

Measured, against a **simulated** server that answers as fast as it can, so these are about the \
seconds that the client adds. Each is the median of {REPEATS} whole processes, with their start. \
The screen is timed in a pseudo-terminal at 200x50, until it shows the result.

{table(["Command", "Size", "Screen", "Command line", "Python API"], paired)}

A lone problem's thoughts have {THOUGHT_TOKENS:,} tokens and its checks {REVIEW_TOKENS:,}; calls \
in a batch have {BATCH_TOKENS:,}. Lab scripts run in the sandbox. `resume` has \
[its own page](resuming.md), and so has [the home screen](screens.md).

{table(["Start-up", "Seconds"], starts)}"""


if __name__ == "__main__":
    with (
        TemporaryDirectory() as scratch,
        serving(model, chunk_tokens=512, tokens_per_s=1e9) as address,
    ):
        text = report(Stopwatch(Path(scratch), address, count()))
    publish("commands", text, "python eval/benchmarks/commands.py")
