"""What running a script costs, in each jail and in a plain Python. Writes results/sandbox.md."""

import asyncio
import os
import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

import psutil

from minicpm_math.sandbox.exact.decision import deciding_script
from minicpm_math.sandbox.runner import Sandbox

RESULTS = Path(__file__).parents[2] / "results" / "sandbox.md"
REPEATS = 9
SCRIPTS = {
    "One line": "print('PASS')",
    "SymPy identity": "import sympy\nx = sympy.Symbol('x')\nprint(sympy.factor(x**6 - 1))",
    "Exact check": deciding_script("positive real: a, b\nclaim: a/b + b/a >= 2"),
    "Long loop": "print(sum(n * n % 7 for n in range(10**7)))",
    "20,000 lines": "for n in range(20_000): print('PASS', n)",
}


def busy_seconds() -> float:
    """For the whole computer, because a sandbox's processes are not children of this one."""
    times = psutil.cpu_times()
    return times.user + times.nice + times.system


async def measure(run: Callable[[str], Awaitable[None]], code: str) -> str:
    walls, busy = [], busy_seconds()
    for _ in range(REPEATS):
        started = time.perf_counter()
        await run(code)
        walls.append(time.perf_counter() - started)
    cpu = (busy_seconds() - busy) / REPEATS
    return f"{statistics.median(walls) * 1000:.0f} / {cpu * 1000:.0f}"


async def unconfined(code: str) -> None:
    subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)


async def jail_row(jail: str) -> list[str]:
    async with Sandbox([jail]) as sandbox:
        started = time.perf_counter()
        if await sandbox.unavailable():
            return [jail, "not available", *("" for _ in SCRIPTS)]
        first_use = f"{(time.perf_counter() - started) * 1000:.0f}"

        async def run(code: str) -> None:
            result = await sandbox.run(code)
            assert result.exit == "ok", result.output

        return [jail, first_use, *[await measure(run, code) for code in SCRIPTS.values()]]


async def main() -> None:
    rows = [
        ["Runner", "First use", *SCRIPTS],
        ["---"] * (len(SCRIPTS) + 2),
        [
            "Fresh Python, unconfined",
            "0",
            *[await measure(unconfined, x) for x in SCRIPTS.values()],
        ],
        await jail_row("landlock"),
        await jail_row("bwrap"),
    ]
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    report = f"""# Running a script

Measured. Milliseconds for each script, as wall time / CPU time.

{table}

Method: each script runs {REPEATS} times, one after another. Wall time is the median. CPU time is \
the mean for the whole computer, so it needs a quiet one. First use is the wall time for starting \
the jail and testing it, once in a run. The baseline is a new interpreter for each script, with no \
sandbox. The warm interpreter saves start-up and imports; it does not make a long loop faster.

Command: `python eval/benchmarks/sandbox.py`

Hardware: {os.cpu_count()} cores, {platform.machine()} {platform.system()}, \
Python {platform.python_version()}.
"""
    print(report)
    RESULTS.write_text(report, encoding="utf-8")


if __name__ == "__main__":
    asyncio.run(main())
