"""The scalar metadata at the head of a GGUF file.

gguf.GGUFReader builds a NumPy array for every token and merge, which takes seconds on a real
vocabulary. This runs at every start, so it steps over arrays.
"""

import mmap
import struct
from pathlib import Path

from minicpm_math.errors import InputError

Metadata = dict[str, int | float | str]

_STRING, _ARRAY = 8, 9
_SCALARS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))


def read_metadata(path: Path) -> Metadata:
    """An array of numbers (one for each layer, say) is represented by its largest value."""
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if data.read(4) != b"GGUF":
                raise ValueError("it does not begin with GGUF")
            _version, _tensors, count = _unpack(data, "IQQ")
            return {_string(data): _value(data) for _ in range(count)}
    except (OSError, ValueError, KeyError, OverflowError, struct.error) as error:
        raise InputError(
            f"{path} is not a readable GGUF file ({error}). Download it again, or name another "
            "model with --model."
        ) from error


def _unpack(data: mmap.mmap, layout: str) -> tuple[int, ...]:
    return struct.unpack("<" + layout, data.read(struct.calcsize("<" + layout)))


def _string(data: mmap.mmap) -> str:
    return data.read(_unpack(data, "Q")[0]).decode(errors="replace")


def _value(data: mmap.mmap) -> int | float | str:
    (kind,) = _unpack(data, "I")
    if kind == _STRING:
        return _string(data)
    if kind != _ARRAY:
        return _unpack(data, _SCALARS[kind])[0]
    kind, length = _unpack(data, "IQ")
    if kind != _STRING:
        return max(_unpack(data, f"{length}{_SCALARS[kind]}"), default=0)
    for _ in range(length):
        data.seek(struct.unpack("<Q", data.read(8))[0], 1)
    return length
