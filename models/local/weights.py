"""Finds the GGUF file for a local model, downloading and converting it once."""

import sys
from pathlib import Path

from filelock import FileLock
from huggingface_hub import HfApi, hf_hub_download, try_to_load_from_cache

from ...configs import PlanfoldError, UsageError
from ...configs.paths import cache_dir
from ...configs.secrets import error_text

DEFAULT_REPO = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
_DEFAULT_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
_PREFERRED_QUANTIZATIONS = ("q4_k_m", "q4_0", "q5_k_m", "q8_0")


def find_weights(name: str) -> Path:
    """`name` is empty for the default model, a GGUF file, `owner/repo`, or `owner/repo/file.gguf`."""
    if not name or name == DEFAULT_REPO:
        return _default_weights()
    if (path := Path(name).expanduser()).is_file():
        return path
    owner, repo, *file = name.split("/", 2)
    return _download(f"{owner}/{repo}", file[0] if file else _choose_file(name))


def check_name(name: str) -> None:
    """Refuse, with no network, a name that can be neither a GGUF file nor a hub repo."""
    path = Path(name).expanduser()
    if path.is_file():
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise UsageError(f"{name} is not a GGUF file. Give a .gguf file, or a hub repo that holds one.")
    elif name.startswith((".", "/", "~")) or name.count("/") < (2 if name.endswith(".gguf") else 1):
        raise UsageError(f"There is no model file {name}. Give a .gguf file, or a hub repo as 'owner/repo'.")


def _default_weights() -> Path:
    target = cache_dir() / "models" / "smollm2-1.7b-instruct-q4_0-v1.gguf"
    if target.exists():
        return target
    from .convert import convert_smollm

    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(target.with_suffix(".lock")):
        if not target.exists():
            print(f"First use: fetching {DEFAULT_REPO} (3.4 GB) and converting it to {target} (1 GB).", file=sys.stderr)
            folder = [_download(DEFAULT_REPO, file) for file in _DEFAULT_FILES][-1].parent
            # Renamed only when whole, so an interrupted conversion is simply done again.
            partial = target.with_suffix(".partial")
            try:
                convert_smollm(folder, partial)
                partial.replace(target)
            except OSError as error:
                raise PlanfoldError(f"Cannot write {target}: {error}. Free 1 GB, or set PLANFOLD_CACHE_DIR.") from error
            finally:
                partial.unlink(missing_ok=True)
    return target


def _choose_file(repo: str) -> str:
    # The choice is remembered, so that a downloaded model starts with no network.
    choice = cache_dir() / "models" / f"{repo.replace('/', '--')}.choice"
    if choice.exists() and (file := choice.read_text(encoding="utf-8")):
        return file
    try:
        files = [file for file in HfApi().list_repo_files(repo) if file.endswith(".gguf") and "-of-" not in file]
    except Exception as error:
        raise _hub_error(repo, error) from error
    if not files:
        raise UsageError(f"The hub repo {repo} holds no single-file GGUF model. Name one that does, or a .gguf file.")
    file = next((file for kind in _PREFERRED_QUANTIZATIONS for file in files if kind in file.lower()), files[0])
    choice.parent.mkdir(parents=True, exist_ok=True)
    choice.write_text(file, encoding="utf-8")
    return file


def _download(repo: str, file: str) -> Path:
    if isinstance(cached := try_to_load_from_cache(repo, file), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(repo, file))  # Shows the size and a progress bar, and renames when whole.
    except Exception as error:
        raise _hub_error(repo, error) from error


def _hub_error(repo: str, error: Exception) -> PlanfoldError:
    cause = error_text(error).strip().partition("\n")[0]
    return PlanfoldError(f"Cannot download {repo} from Hugging Face: {cause} Check the name and the connection.")
