"""Inside the jail: run the source on stdin as `python script.py` would."""

import contextlib
import linecache
import os
import signal
import site
import sys
import tempfile
import threading
import traceback
import types
from pathlib import Path
from typing import NoReturn

_NAME = "script.py"


def main() -> NoReturn:
    source = sys.stdin.read()
    os.environ.clear()
    sys.argv = [_NAME]
    site.setquit()
    tempfile.tempdir = str(Path.cwd())
    sys.set_int_max_str_digits(0)
    # Python ignores this signal, which would leave a script that floods its output running.
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    # What was printed must survive a kill. A lone surrogate must not end the script.
    sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")  # type: ignore[union-attr]
    status = _execute(source)
    # As at an ordinary exit, wait for the script's threads.
    threading._shutdown()  # type: ignore[attr-defined]
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    os._exit(status)


def _execute(source: str) -> int:
    linecache.cache[_NAME] = (len(source), None, source.splitlines(keepends=True), _NAME)
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    module.__file__ = _NAME
    try:
        exec(compile(source, _NAME, "exec", dont_inherit=True), module.__dict__)
    except SystemExit as stop:
        if not isinstance(stop.code, int | None):
            print(stop.code, file=sys.stderr)
        return int(stop.code not in (None, 0))
    except BaseException as error:
        frames = error.__traceback__ and error.__traceback__.tb_next
        traceback.print_exception(type(error), error, frames)
        return 1
    return 0
