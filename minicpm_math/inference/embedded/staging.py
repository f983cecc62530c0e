"""Cache folders that appear whole or not at all, built by one process at a time."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from minicpm_math.inference.embedded.children import Progress


def folder_lock(folder: Path) -> FileLock:
    """Held while `folder`, or its `.partial` twin, is being built."""
    return FileLock(folder.with_name(folder.name.removesuffix(".partial") + ".lock"))


@contextmanager
def building(folder: Path, report: Progress) -> Iterator[Path | None]:
    """Yield an empty folder that becomes `folder`, or None if another process made it first."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = folder_lock(folder)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        report("Waiting for another minicpm-math to finish the same download", 0, 0)
        lock.acquire()
    partial = folder.with_name(folder.name + ".partial")
    try:
        shutil.rmtree(partial, ignore_errors=True)
        if folder.exists():
            yield None
        else:
            partial.mkdir()
            yield partial
            partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
        lock.release()
