"""The client's time and memory with many problems, and with many long calls.

Usage: python eval/benchmarks/client_scale.py
"""

from measuring import Usage, answering, apart, publish, serving, stored_bench, table

SIZES = (1_000, 10_000)
SHORT_TOKENS = 500
LONG_TOKENS = 128_000
LONG_CALLS = 64


def row(name: str, usage: Usage, problems: int) -> list[str]:
    seconds = [f"{usage.wall_s:.1f}", f"{usage.cpu_s:.1f}", f"{1e3 * usage.cpu_s / problems:.1f}"]
    return [name, f"{usage.tokens:,}", *seconds, f"{usage.peak_mb:.0f}"]


def main() -> None:
    with serving(answering(SHORT_TOKENS), chunk_tokens=256) as url:
        rows = [row(f"{n:,} problems", apart(stored_bench, url, n, 1), n) for n in SIZES]
    # Each call takes long enough that all of them are at their full length together.
    with serving(
        answering(LONG_TOKENS), context=1 << 18, chunk_tokens=64, tokens_per_s=8000
    ) as url:
        usage = apart(stored_bench, url, 1, LONG_CALLS)
    assert usage.tokens == LONG_CALLS * LONG_TOKENS
    rows.append(row(f"{LONG_CALLS} calls of {LONG_TOKENS:,} tokens", usage, 1))
    heading = ["Run", "Tokens", "Wall s", "CPU s", "CPU ms a problem", "Peak MB"]
    report = f"""# The client at scale

Measured, against a simulated server on the loopback address.

{table(heading, rows)}

Method: whole `bench` runs with journals on disk, each in a new process, apart from the server's. \
The many problems have one call of {SHORT_TOKENS} tokens each. The long calls belong to one \
problem, run side by side, and come in chunks of 64 tokens. Peak MB is the process's largest \
resident size; it leaves out the worker that compares answers, which these runs do not need.
"""
    publish("client-scale", report, "python eval/benchmarks/client_scale.py")


if __name__ == "__main__":
    main()
