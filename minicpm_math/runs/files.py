"""Writing a run's files so that a crash or a full disk never leaves one unreadable."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from minicpm_math.errors import StorageError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Free some space or fix its permissions, then resume the run."
        ) from error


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


def append_line(path: Path, line: bytes) -> None:
    """Append one line, first dropping a last line that a crash left unfinished."""
    with writing(path), path.open("a+b") as file:
        if end := file.tell():
            file.seek(end - 1)
            if file.read(1) != b"\n":
                file.seek(0)
                file.truncate(file.read().rfind(b"\n") + 1)
        file.write(line + b"\n")


def whole_lines(path: Path) -> Iterator[bytes]:
    """The lines of a file that `append_line` writes; none if it does not exist yet."""
    if path.exists():
        with path.open("rb") as file:
            yield from (line for line in file if line.endswith(b"\n") and line.strip())


def slug(text: str, length: int = 40) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text[: length * 4].lower())[:length].strip("-")


def digest(text: str, length: int = 12) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:length]


def file_stem(problem_id: str) -> str:
    """A name that is safe everywhere, and distinct even on a case-blind file system."""
    return f"{slug(problem_id) or 'problem'}-{digest(problem_id)}"
