"""Fuzz each parser for five minutes: `python tests/faults/fuzz.py [PARSER...] [-FLAG=VALUE...]`.

Needs `atheris`. An input that fails, or takes over ten seconds, is saved in the current folder.
"""

import subprocess
import sys
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).parents[1]))

with atheris.instrument_imports(include=["minicpm_math"]):
    from support.parsers import PARSERS

FLAGS = ["-max_total_time=300", "-timeout=10", "-max_len=400", "-print_final_stats=1"]

if __name__ == "__main__":
    flags = [word for word in sys.argv[1:] if word.startswith("-")]
    names = [word for word in sys.argv[1:] if word not in flags] or list(PARSERS)
    if len(names) > 1:
        # libFuzzer ends the process, so each parser needs its own.
        failed = [n for n in names if subprocess.call([sys.executable, __file__, n, *flags])]
        sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
    atheris.Setup([sys.argv[0], *FLAGS, *flags], PARSERS[names[0]])
    atheris.Fuzz()
