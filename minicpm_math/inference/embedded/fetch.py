"""Getting a model into the cache folder as a GGUF file. Runs in the worker."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import huggingface_hub as hub
from huggingface_hub import errors as hub_errors
from tqdm import tqdm

from minicpm_math.errors import DownloadError, InputError, MiniCPMMathError
from minicpm_math.inference.embedded.children import Progress
from minicpm_math.inference.embedded.convert import check_layout, convert_to_gguf
from minicpm_math.inference.embedded.probes import not_convertible
from minicpm_math.inference.embedded.source import Source, choose_gguf
from minicpm_math.inference.embedded.staging import building

_DESCRIPTIONS = (
    "config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "chat_template.jinja",
    "chat_template.json",
)
_WAYS_FORWARD = (
    "Ways forward: use a server of your own with --base-url URL, name another model or a GGUF "
    "file with --model, or watch a scripted run with `minicpm-math demo`."
)


@dataclass(frozen=True, slots=True)
class Listing:
    sizes: dict[str, int]
    """The files that the model needs."""
    folder: Path | None
    """Where they already are, if not only on the Hub."""

    @property
    def is_gguf(self) -> bool:
        return all(name.endswith(".gguf") for name in self.sizes)


def locate_model(source: Source, report: Progress) -> Listing:
    """Find the files. Anything that will fail fails here, before the large downloads."""
    report(f"Looking for {source.name}", 0, 0)
    found = _list_folder(source.path, "*") if source.path else _list_repo(source)
    names = choose_gguf(found.sizes, source.choice, source.repo or source.name)
    if not names:
        weights = [name for name in found.sizes if Path(name).match("model*.safetensors")]
        names = [name for name in weights if "/" not in name]
        if not names or not {"config.json", "tokenizer.json"} <= found.sizes.keys():
            raise not_convertible(
                source.name, "it has no GGUF, and no safetensors with a tokenizer"
            )
        if found.folder:
            check_layout(source.name, found.folder / "config.json")
        else:
            with _explained(source), tempfile.TemporaryDirectory() as scratch:
                config = hub.hf_hub_download(source.repo, "config.json", local_dir=scratch)
                check_layout(source.name, Path(config))
        names += [name for name in _DESCRIPTIONS if name in found.sizes]
    sizes = {name: found.sizes[name] for name in names}
    report(f"Found {source.name}", 0, sum(sizes.values()))
    return Listing(sizes, found.folder)


def fetch_model(source: Source, report: Progress) -> None:
    with building(source.folder, report) as target:
        if target is None:
            return
        listing = locate_model(source, report)
        downloads = target / "downloads"
        if listing.folder is None:
            _download(source, listing.sizes, downloads, report)
        if not listing.is_gguf:
            convert_to_gguf(source.name, listing.folder or downloads, target / "model.gguf", report)
        elif listing.folder:
            for name in listing.sizes:
                shutil.copyfile(listing.folder / name, target / Path(name).name)
        else:
            for name in listing.sizes:
                (downloads / name).rename(target / Path(name).name)
        shutil.rmtree(downloads, ignore_errors=True)


def _list_folder(folder: Path, pattern: str) -> Listing:
    files = [file for file in folder.glob(pattern) if file.is_file()]
    return Listing({f.relative_to(folder).as_posix(): f.stat().st_size for f in files}, folder)


def _list_repo(source: Source) -> Listing:
    try:
        with _explained(source):
            tree = hub.HfApi().list_repo_tree(source.repo, recursive=True)
            return Listing({f.path: f.size for f in tree if isinstance(f, hub.RepoFile)}, None)
    except DownloadError as unreachable:
        # Machines without internet are commonly stocked with `hf download`.
        try:
            # Asking for no files accepts a snapshot that holds only one quantization.
            snapshot = hub.snapshot_download(source.repo, local_files_only=True, allow_patterns=[])
        except hub_errors.LocalEntryNotFoundError:
            raise unreachable from None
        return _list_folder(Path(snapshot), "**/*")


def _download(source: Source, sizes: dict[str, int], folder: Path, report: Progress) -> None:
    step, total = f"Downloading {source.name}", sum(sizes.values())
    finished = shown = 0
    if (free := shutil.disk_usage(folder.parent).free) < total:
        raise OSError(f"{source.name} takes {total / 1e9:.1f} GB and {free / 1e9:.1f} GB is free")

    class Bar(tqdm):  # type: ignore[misc]
        def display(self, *args: Any, **kwargs: Any) -> None:
            # A Xet download has a second bar, for compressed bytes, which starts from zero.
            nonlocal shown
            shown = min(max(shown, finished + self.n), total)
            report(step, shown, total)

    for name, size in sizes.items():
        report(step, finished, total)
        with _explained(source):
            hub.hf_hub_download(source.repo, name, local_dir=folder, tqdm_class=Bar)
        finished += size
    report(step, total, total)


@contextmanager
def _explained(source: Source) -> Iterator[None]:
    try:
        yield
    except MiniCPMMathError:
        raise
    except Exception as error:  # The Hub's client passes on errors of its HTTP and Xet libraries.
        reason = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        if isinstance(error, hub_errors.HfHubHTTPError):
            reason = f"the download site answered {error.response.status_code}"
        if isinstance(error, hub_errors.GatedRepoError):
            reason = "it is gated: accept its terms on its page, then run `hf auth login`"
        elif isinstance(error, hub_errors.RepositoryNotFoundError) and not source.is_default:
            raise InputError(
                f"Hugging Face has no model {source.repo}, and there is no such folder here. Check "
                "the spelling; for a private model, run `hf auth login`."
            ) from error
        advice = (
            _WAYS_FORWARD
            if source.is_default
            else ("Check the name and your connection, or give a local GGUF file with --model.")
        )
        raise DownloadError(
            f"{source.name} could not be downloaded ({reason}). {advice}"
        ) from error
