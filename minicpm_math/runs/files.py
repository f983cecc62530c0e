"""Writing a run's files so that a crash or a full disk never leaves one unreadable."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from minicpm_math.errors import StorageError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        advice = "Free some space or fix its permissions, then try again."
        if isinstance(error, FileNotFoundError | NotADirectoryError):
            advice = "Check that its folder exists."
        raise StorageError(f"Cannot write {path}: {error.strerror or error}. {advice}") from error


def replace_file(path: Path, data: bytes, *, durable: bool = True) -> None:
    """Readers see the old contents or the new, never a part."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    with writing(path):
        try:
            with draft.open("wb") as file:
                file.write(data)
                if durable:
                    file.flush()
                    os.fsync(file)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    if durable:
        sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    """Make its names survive a power cut. Windows and some network disks have no way to."""
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def append_line(path: Path, line: bytes, *, durable: bool = False) -> None:
    """Append one line, first dropping a last line that a crash left unfinished."""
    with writing(path), path.open("a+b") as file:
        if end := file.tell():
            file.seek(end - 1)
            if file.read(1) != b"\n":
                file.seek(0)
                file.truncate(file.read().rfind(b"\n") + 1)
        file.write(line + b"\n")
        if durable:
            file.flush()
            os.fsync(file)
    if durable and not end:
        sync_folder(path.parent)


def whole_lines(path: Path) -> Iterator[bytes]:
    """The lines of a file that `append_line` writes; none if it does not exist yet.

    After a power cut, blocks that had not reached the disk read as zeros.
    """
    if path.exists():
        with path.open("rb") as file:
            for line in file:
                if line.endswith(b"\n") and line.strip() and b"\0" not in line:
                    yield line


def slug(text: str, length: int = 40) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text[: length * 4].lower())[:length].strip("-")


def digest(text: str, length: int = 12) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:length]


def file_stem(problem_id: str) -> str:
    """A name that is safe everywhere, and distinct even on a case-blind file system."""
    return f"{slug(problem_id) or 'problem'}-{digest(problem_id)}"
