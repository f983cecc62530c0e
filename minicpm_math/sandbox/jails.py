"""Three ways to confine a script.

A jail is prepared once, in the warm parent, and raises if this computer cannot provide it. It is
then entered by each script's process, with the source on stdin and the scratch folder as its
working directory. `enter` never returns.
"""

import ctypes
import importlib
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn, Protocol

from minicpm_math.sandbox import script
from minicpm_math.sandbox.libraries import python_command, readable_paths, start_environment

_PR_SET_PDEATHSIG = 1


class Jail(Protocol):
    def enter(self, scratch: Path) -> NoReturn: ...


class Landlock:
    """Landlock and seccomp, applied to a fork of an interpreter that has the libraries loaded."""

    def __init__(self, _program: str) -> None:
        import py_landlock

        from minicpm_math.sandbox.syscalls import syscall_filter

        py_landlock.get_abi_version()
        self._filter = syscall_filter()
        self._libc = ctypes.CDLL(None)
        # Strict mode refuses kernels before 6.2 for their lack of a truncation right, which the
        # system call filter makes up for.
        self._rules = py_landlock.Landlock(strict=False)
        access = py_landlock.AccessFs
        for path in readable_paths():
            listing = access.READ_DIR if path.is_dir() else access(0)
            self._rules.add_path_rule(path, access=access.READ_FILE | listing)
        change = access.READ_FILE | access.WRITE_FILE | access.TRUNCATE
        self._rules.add_path_rule(os.devnull, access=change)
        self._scratch_access = change | access.READ_DIR | access.MAKE_REG | access.REMOVE_FILE
        _load_libraries()

    def enter(self, scratch: Path) -> NoReturn:
        self._libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
        self._rules.add_path_rule(scratch, access=self._scratch_access).apply()
        self._filter.load()
        script.main()


def _load_libraries() -> None:
    """Import in the warm parent what scripts would otherwise each spend a second on."""
    for name in ("numpy", "sympy", "z3", "statistics", f"{__package__}.exact.decide"):
        importlib.import_module(name)
    # Both load more code on first use: SymPy its simplifiers, and some builds of NumPy a BLAS
    # kernel from a folder that scripts cannot read.
    sys.modules["sympy"].simplify("(x + 1)**2 - x")
    sys.modules["numpy"].linalg.inv([[1.0, 2.0], [3.0, 4.0]])
    # The folders around the libraries are unreadable. With them off the path, importing anything
    # else fails with the ModuleNotFoundError that a model knows how to fix.
    readable = readable_paths()
    sys.path[:] = [entry for entry in sys.path if Path(entry) in readable]


def _interpreter_paths() -> list[Path]:
    """What a fresh interpreter must read to start, beyond what a script may."""
    shared = Path(sys.base_prefix, "lib")
    libraries = [*shared.glob("*.so*"), *shared.glob("*.dylib")]
    return [*readable_paths(), Path(sys.executable), *libraries]


class Bubblewrap:
    """A fresh interpreter in namespaces of its own, for kernels without Landlock."""

    def __init__(self, program: str) -> None:
        from minicpm_math.sandbox.syscalls import syscall_filter

        self._filter = syscall_filter("execve", "arch_prctl", "wait4")
        self._command = [program, "--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
        self._command += ["--dev-bind", os.devnull, os.devnull]
        for path in _interpreter_paths():
            bind = "--dev-bind" if path.is_char_device() else "--ro-bind"
            self._command += [bind, str(path), str(path)]

    def enter(self, scratch: Path) -> NoReturn:
        reader, writer = os.pipe()
        with os.fdopen(writer, "wb") as pipe:
            self._filter.export_bpf(pipe)
        os.set_inheritable(reader, True)
        folder = ["--bind", str(scratch), "/scratch", "--chdir", "/scratch", "--remount-ro", "/"]
        _execute([*self._command, *folder, "--seccomp", str(reader)])


class Seatbelt:
    """A fresh interpreter under macOS's `sandbox-exec`. Untested on a Mac."""

    def __init__(self, program: str) -> None:
        profile = Path(__file__).with_name("seatbelt.sb").read_text(encoding="utf-8")
        paths = _interpreter_paths()
        if sys._framework:  # type: ignore[attr-defined, unused-ignore]
            # A framework build hands over to a second binary inside the framework.
            paths.append(Path(sys.base_prefix))
        # Paths travel as parameters, so that no character in one can alter the profile.
        self._command = [program]
        for index, path in enumerate(paths):
            self._command += ["-D", f"LIBRARY{index}={path.resolve()}"]
            profile += f'(allow file-read* process-exec (subpath (param "LIBRARY{index}")))\n'
        # Python lists a folder to import from it, and here it cannot be hidden by a mount.
        for index, folder in enumerate(dict.fromkeys(path.resolve().parent for path in paths)):
            self._command += ["-D", f"FOLDER{index}={folder}"]
            profile += f'(allow file-read-data (literal (param "FOLDER{index}")))\n'
        self._command += ["-D", f"ROOT={Path(__file__).resolve().parents[2]}", "-p", profile]

    def enter(self, scratch: Path) -> NoReturn:
        _execute([*self._command, "-D", f"SCRATCH={scratch.resolve()}"])


def _execute(wrapper: list[str]) -> NoReturn:
    os.execve(wrapper[0], [*wrapper, *python_command("script")], start_environment())


JAILS: dict[str, Callable[[str], Jail]] = {
    "landlock": Landlock,
    "bwrap": Bubblewrap,
    "sandbox-exec": Seatbelt,
}
