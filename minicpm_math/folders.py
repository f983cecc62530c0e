"""Where the user's files live. Each folder can be moved with an environment variable."""

import os
from pathlib import Path

import platformdirs

_APP = "minicpm-math"


def cache_folder() -> Path:
    """Downloads, which are safe to delete."""
    return Path(os.environ.get("MINICPM_MATH_CACHE") or platformdirs.user_cache_path(_APP))


def runs_folder() -> Path:
    """Runs that were started without `--out`."""
    return Path(os.environ.get("MINICPM_MATH_RUNS") or platformdirs.user_data_path(_APP) / "runs")


def config_file() -> Path:
    default = platformdirs.user_config_path(_APP) / "config.toml"
    return Path(os.environ.get("MINICPM_MATH_CONFIG") or default)
