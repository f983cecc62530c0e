"""The baseline for scoring.py: math-verify on each line, as its README uses it."""

import json
import sys
from pathlib import Path

from math_verify import parse, verify

if __name__ == "__main__":
    with Path(sys.argv[1]).open(encoding="utf-8") as lines:
        verdicts = [
            verify(parse(f"${row['gold']}$"), parse(row["response"]))
            for row in map(json.loads, lines)
        ]
    print(json.dumps({"results": [{"correct": verdict} for verdict in verdicts]}))
