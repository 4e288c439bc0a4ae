"""Where Planfold keeps its files."""

import os
from pathlib import Path

import platformdirs


def cache_dir() -> Path:
    """Files that can be made again: converted weights and indexes."""
    return Path(os.environ.get("PLANFOLD_CACHE_DIR") or platformdirs.user_cache_dir("planfold"))


def data_dir() -> Path:
    """Files that cannot: the command line's runs."""
    return Path(os.environ.get("PLANFOLD_DATA_DIR") or platformdirs.user_data_dir("planfold"))
