"""Installing llama.cpp from conda-forge into the cache folder. Runs in the worker."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import rattler
from rattler.exceptions import SolverError
from rattler.install import InstallerReporter

from minicpm_math.errors import DownloadError, ServerError
from minicpm_math.inference.embedded.binary import installs_folder
from minicpm_math.inference.embedded.children import Progress
from minicpm_math.inference.embedded.staging import building

_OWN_SERVER = (
    "put llama-server from https://github.com/ggml-org/llama.cpp/releases on PATH, or use a "
    "server of your own with --base-url"
)


class _Downloads(InstallerReporter):
    def __init__(self, records: list[rattler.RepoDataRecord], report: Progress) -> None:
        self._step, self._total = f"Downloading {_title(records)}", _size(records)
        self._report = report
        self._done: dict[int, int] = {}

    def on_populate_cache_start(self, operation: int, package_name: str) -> int:
        return operation

    def on_download_start(self, cache_entry: int) -> int:
        return cache_entry

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        self._done[download_idx] = progress
        self._report(self._step, sum(self._done.values()), self._total)


def wanted_specs(oldest_build: int, has_cuda: bool) -> list[str]:
    """In order of preference. Left to itself, the solver takes a newer CPU build over CUDA."""
    spec = f"llama.cpp >={oldest_build}"
    return [f"{spec} cuda*", spec] if has_cuda else [spec]


async def find_llama_cpp(oldest_build: int, report: Progress) -> list[rattler.RepoDataRecord]:
    """The packages to install."""
    report("Looking for llama.cpp on conda-forge", 0, 0)
    with _explained(), tempfile.TemporaryDirectory() as index:
        records = await _solve(oldest_build, rattler.Gateway(cache_dir=Path(index)))
    report(f"Found {_title(records)} on conda-forge", 0, _size(records))
    return records


async def install_llama_cpp(oldest_build: int, report: Progress) -> None:
    folder = installs_folder() / f"from-{oldest_build}"
    with building(folder, report) as prefix:
        if prefix is None:
            return
        records = await find_llama_cpp(oldest_build, report)
        # The protocol's other methods do nothing, which mypy takes for abstract.
        reporter = _Downloads(records, report)  # type: ignore[abstract]
        # Files are hard-linked out of the package cache, so keeping it would save nothing.
        with tempfile.TemporaryDirectory(dir=prefix) as packages, _explained():
            await rattler.install(
                records,
                target_prefix=prefix,
                alternative_target_prefix=folder,
                cache_dir=Path(packages),
                show_progress=False,
                reporter=reporter,
            )


def _title(records: list[rattler.RepoDataRecord]) -> str:
    llama = next(record for record in records if record.name.normalized == "llama.cpp")
    return f"llama.cpp {llama.version} for {'CUDA' if 'cuda' in str(llama.build) else llama.subdir}"


def _size(records: list[rattler.RepoDataRecord]) -> int:
    return sum(record.size or 0 for record in records)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except ServerError:
        raise
    except Exception as error:  # rattler's exceptions share no base class.
        reason = str(error).partition("\n")[0]
        raise DownloadError(
            f"llama.cpp could not be fetched from conda-forge ({reason}). Check your connection, "
            f"or {_OWN_SERVER}."
        ) from error


async def _solve(oldest_build: int, gateway: rattler.Gateway) -> list[rattler.RepoDataRecord]:
    system = rattler.VirtualPackage.detect()
    has_cuda = any(package.into_generic().name.normalized == "__cuda" for package in system)
    for spec in wanted_specs(oldest_build, has_cuda):
        try:
            return await rattler.solve(
                ["conda-forge"], [spec], gateway=gateway, virtual_packages=system
            )
        except SolverError:
            continue
    raise ServerError(
        f"This model needs llama.cpp build {oldest_build} or newer, and neither this computer nor "
        f"conda-forge has one for it. To go on, {_OWN_SERVER}."
    )
