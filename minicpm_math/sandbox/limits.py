"""What one script may use."""

import contextlib
import math

MIB = 1 << 20
MEMORY_BYTES = 1536 * MIB
FILE_BYTES = 16 * MIB
"""For each file, and so for each of stdout and stderr."""
SCRATCH_BYTES = 64 * MIB
SCRATCH_FILES = 256
OPEN_FILES = 24
THREADS = 64


def apply_rlimits(timeout_s: float) -> None:
    """Lower this process's limits for good. A stricter limit that it inherited stays."""
    import resource  # Absent on Windows, where the rest of the app still runs.

    wanted = {
        resource.RLIMIT_AS: MEMORY_BYTES,
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_CPU: math.ceil(timeout_s) + 1,
        resource.RLIMIT_FSIZE: FILE_BYTES,
        resource.RLIMIT_NOFILE: OPEN_FILES,
    }
    for kind, limit in wanted.items():
        # Raised for a limit above the inherited one, and by macOS for the address space,
        # where the warden's polling takes over.
        with contextlib.suppress(ValueError):
            resource.setrlimit(kind, (limit, limit))
