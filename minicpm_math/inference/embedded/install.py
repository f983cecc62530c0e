"""Installing llama.cpp from conda-forge into the cache folder. Runs in the worker."""

import tempfile
from pathlib import Path

import rattler
from rattler.install import InstallerReporter

from minicpm_math.errors import DownloadError, ServerError
from minicpm_math.inference.embedded.binary import installs_folder
from minicpm_math.inference.embedded.children import Progress
from minicpm_math.inference.embedded.staging import building

_OWN_SERVER = (
    "put llama-server from https://github.com/ggml-org/llama.cpp/releases on PATH, or use a "
    "server of your own with --base-url"
)


class _DownloadProgress(InstallerReporter):
    def __init__(self, step: str, total: int, report: Progress) -> None:
        self._step, self._total, self._report = step, total, report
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


async def install_llama_cpp(oldest_build: int, report: Progress) -> None:
    report("Looking for llama.cpp on conda-forge", 0, 0)
    installs_folder().mkdir(parents=True, exist_ok=True)
    with building(installs_folder() / f"from-{oldest_build}", report) as prefix:
        if prefix is None:
            return
        # Files are hard-linked out of the package cache, so keeping it would save nothing.
        with tempfile.TemporaryDirectory(dir=prefix) as scratch:
            try:
                await _install(oldest_build, prefix, Path(scratch), report)
            except ServerError:
                raise
            except Exception as error:  # rattler's exceptions share no base class.
                raise DownloadError(
                    f"llama.cpp could not be fetched from conda-forge "
                    f"({str(error).splitlines()[0]}). Check your connection, {_OWN_SERVER}."
                ) from error


async def _install(oldest_build: int, prefix: Path, scratch: Path, report: Progress) -> None:
    records = await _solve(oldest_build, rattler.Gateway(cache_dir=scratch / "index"))
    llama = next(record for record in records if record.name.normalized == "llama.cpp")
    step = f"Downloading llama.cpp {llama.version} ({str(llama.build).split('_')[0]})"
    await rattler.install(
        records,
        target_prefix=prefix,
        alternative_target_prefix=prefix.with_suffix(""),
        cache_dir=scratch / "packages",
        show_progress=False,
        reporter=_DownloadProgress(step, sum(record.size or 0 for record in records), report),
    )


async def _solve(oldest_build: int, gateway: rattler.Gateway) -> list[rattler.RepoDataRecord]:
    system = rattler.VirtualPackage.detect()
    has_cuda = any(package.into_generic().name.normalized == "__cuda" for package in system)
    for spec in wanted_specs(oldest_build, has_cuda):
        try:
            return await rattler.solve(
                ["conda-forge"], [spec], gateway=gateway, virtual_packages=system
            )
        except rattler.exceptions.SolverError:
            continue
    raise ServerError(
        f"This model needs llama.cpp build {oldest_build} or newer, and neither this computer nor "
        f"conda-forge has one for it. To go on, {_OWN_SERVER}."
    )
