"""`score` against a plain math-verify loop, as whole processes. Writes results/scoring.md.

Usage: python eval/benchmarks/scoring.py DATA
"""

import json
import os
import random
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import psutil
from measuring import APP, publish

OURS = [*APP, "score", "--json"]
BASELINE = [sys.executable, str(Path(__file__).with_name("scoring_baseline.py"))]
CASES = Path(__file__).parents[2] / "tests" / "answers" / "answer-cases.jsonl"
TARGETS = {"answer-samples.jsonl": 2, "answer-samples-other-models.jsonl": 5}
SIZES = (25_000, 50_000, 100_000)
WORKING = "Counting the cases where $n \\le 2k+1$ gives $\\frac{a}{b}$, and we carry on. " * 27


@dataclass(frozen=True)
class Timing:
    wall_s: float
    cpu_s: float
    peak_mb: float
    verdicts: list[bool]


def measure(command: list[str], path: Path) -> Timing:
    """CPU and memory include the checker's workers."""
    with TemporaryFile() as output:
        before, started, peak = os.times(), time.perf_counter(), 0
        process = psutil.Popen([*command, path], stdout=output, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(p.memory_info().rss for p in (process, *process.children())))
            time.sleep(0.02)
        wall_s, after = time.perf_counter() - started, os.times()
        output.seek(0)
        verdicts = [line["correct"] for line in json.load(output)["results"]]
    return Timing(wall_s, sum(after[2:4]) - sum(before[2:4]), peak / 1e6, verdicts)


def write(path: Path, rows: Iterable[dict[str, object]]) -> Path:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
    return path


def real_rows(path: Path) -> Iterator[dict[str, object]]:
    """The files keep only each answer, so it goes back into a closing sentence."""
    for record in map(json.loads, path.read_text(encoding="utf-8").splitlines()):
        for sample in record.pop("samples"):
            answer = sample.pop("answer")
            response = f"The answer is $\\boxed{{{answer}}}$." if answer else ""
            yield {**record, **sample, "response": response}


def generated_rows(count: int) -> Iterator[dict[str, object]]:
    """Sixteen samples a problem; a third are wrong, and one in twenty needs a worker."""
    draw = random.Random(0)
    for number in range(count):
        gold = number // 16
        answer = str(gold if draw.random() < 0.67 else draw.randrange(10**6))
        if draw.random() < 0.05:
            answer = f"\\sqrt{{{draw.randrange(10**6)}}}+{answer}"
        response = f"{WORKING} So it is $\\boxed{{{answer}}}$."
        yield {"id": gold, "gold": gold, "response": response, "tokens": draw.randrange(10**5)}


def side_by_side(data: Path, scratch: Path) -> Iterator[str]:
    yield "| Samples | Ours: wall, CPU | math-verify: wall, CPU | Faster: wall, CPU | Target |"
    yield "|---:|---|---|---|---|"
    for name, target in TARGETS.items():
        path = write(scratch / name, real_rows(data / name))
        ours, theirs = measure(OURS, path), measure(BASELINE, path)
        yield (
            f"| {len(ours.verdicts):,} | {ours.wall_s:.2f} s, {ours.cpu_s:.2f} s "
            f"| {theirs.wall_s:.2f} s, {theirs.cpu_s:.2f} s "
            f"| {theirs.wall_s / ours.wall_s:.1f}x, {theirs.cpu_s / ours.cpu_s:.1f}x | {target}x |"
        )


def hard_cases() -> Iterator[str]:
    labels = [json.loads(line)["correct"] for line in CASES.read_text("utf-8").splitlines()]
    yield f"| {len(labels)} hard cases | Right | Wrong answers accepted | Right answers refused |"
    yield "|---|---:|---:|---:|"
    for name, command in (("Ours", OURS), ("math-verify", BASELINE)):
        pairs = list(zip(measure(command, CASES).verdicts, labels, strict=True))
        accepted, refused = pairs.count((True, False)), pairs.count((False, True))
        yield f"| {name} | {len(pairs) - accepted - refused} | {accepted} | {refused} |"


def growth(scratch: Path) -> Iterator[str]:
    yield "| Samples | Wall, s | CPU, s | CPU a sample, µs | Peak memory, MB |"
    yield "|---:|---:|---:|---:|---:|"
    for size in SIZES:
        ours = measure(OURS, write(scratch / "generated.jsonl", generated_rows(size)))
        yield (
            f"| {len(ours.verdicts):,} | {ours.wall_s:.2f} | {ours.cpu_s:.2f} "
            f"| {ours.cpu_s / size * 1e6:.0f} | {ours.peak_mb:.0f} |"
        )


def report(data: Path, scratch: Path) -> Iterator[str]:
    yield "# Scoring against math-verify\n"
    yield (
        "**Measured** as whole processes, with no cache from earlier runs, on real answers "
        "published by others: 2,976 from the MiniCPM models and 29,400 from other models. Both "
        "programs read the same JSONL file. Ours also holds the votes and works out the "
        "statistics; the baseline calls math-verify's `parse` and `verify` on each line.\n"
    )
    yield from side_by_side(data, scratch)
    yield "\nGrowth, on **generated** responses of 2 kB. Target: linear, and under 500 MB.\n"
    yield from growth(scratch)
    yield "\nAccuracy, on model-labelled cases that were at hand while the checker was written.\n"
    yield from hard_cases()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with TemporaryDirectory() as folder:
        page = "\n".join(report(Path(sys.argv[1]), Path(folder)))
    publish("scoring", page, "python eval/benchmarks/scoring.py DATA")
