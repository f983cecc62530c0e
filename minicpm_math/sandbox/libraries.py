"""The only code that a script can read: Python's own, the system's and the mathematics libraries.

Nothing is taken from `sys.path` or `sys.prefix`. Those can hold the working directory, the source
tree of an editable install, or the whole home folder.
"""

import importlib.util
import os
import sys
import sysconfig
from pathlib import Path

# SymPy uses gmpy2 and flint when they are installed.
_MATHEMATICS = ("sympy", "mpmath", "numpy", "z3", "gmpy2", "flint")
_SYSTEM = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache", "/dev/urandom")
_OWN = Path(__file__).parent


def package_folders(*names: str) -> list[Path]:
    specs = filter(None, map(importlib.util.find_spec, names))
    return [Path(folder) for spec in specs for folder in spec.submodule_search_locations or ()]


def readable_paths() -> list[Path]:
    packages = package_folders(*_MATHEMATICS)
    paths = [
        *map(Path, _SYSTEM),
        Path(sysconfig.get_path("stdlib")),
        *(Path(entry) for entry in sys.path if entry.endswith("lib-dynload")),
        *packages,
        # Wheels keep the shared libraries that they bundle beside the package.
        *(package.with_suffix(".libs") for package in packages),
        _OWN,
        _OWN.parent / "__init__.py",
    ]
    return [path for path in paths if path.exists()]


def python_command(module: str, *arguments: str) -> list[str]:
    """Run `main(*arguments)` of one of this package's modules, with no site hooks or user paths."""
    packages = package_folders(*_MATHEMATICS, "psutil", "py_landlock")
    roots = list(dict.fromkeys(str(package.parent) for package in [*packages, _OWN.parent]))
    boot = (
        f"import sys; sys.path += {roots!r}; "
        f"from {__package__}.{module} import main; main(*sys.argv[1:])"
    )
    # A virtual environment's own copy of Python cannot start without the rest of its folder.
    python = os.path.realpath(sys._base_executable)  # type: ignore[attr-defined]
    return [python, "-S", "-P", "-X", "utf8", "-c", boot, *arguments]


def start_environment() -> dict[str, str]:
    """All that a sandbox's interpreter is started with. Scripts do not see even this."""
    environment = {
        # Sets iterate in the same order on each run, so that a script's result can be repeated.
        "PYTHONHASHSEED": "0",
        # A script gets one core, and the warm parent can fork safely only with one thread.
        "OPENBLAS_NUM_THREADS": "1",
        "MKL_NUM_THREADS": "1",
        "OMP_NUM_THREADS": "1",
        # glibc otherwise reserves 64 MB of the limited address space for each thread.
        "MALLOC_ARENA_MAX": "1",
    }
    if libraries := os.environ.get("LD_LIBRARY_PATH"):
        # A cluster's Python often cannot start without it.
        environment["LD_LIBRARY_PATH"] = libraries
    return environment
