"""From a command's options to settings, tools and a model that is ready."""

import json
import sys
from argparse import Namespace
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

from langchain_core.tools import BaseTool

from ..configs import Settings, UsageError
from ..configs.model_options import is_secret_name
from ..configs.paths import cache_dir
from ..configs.settings import parse_setting
from ..retrieval.examples import check_names
from ..tools.core.catalogue import Catalogue
from ..tools.loading import load_tools, sources_with_builtins
from .example_advice import suggest_examples

if TYPE_CHECKING:
    from ..retrieval import ToolIndex


def given_options(args: Namespace) -> dict[str, Any]:
    """The settings that were typed on the command line."""
    typed = {name.replace("-", "_"): parse_setting(name.replace("-", "_"), text) for name, text in args.setting}
    named = {name: value for name, value in vars(args).items() if name in Settings.model_fields and value is not None}
    if getattr(args, "option", None) and isinstance(table := typed.get("model_options", {}), dict):
        typed["model_options"] = table | {_option_name(name, text): _option(name, text) for name, text in args.option}
    return typed | named


def _option_name(name: str, text: str) -> str:
    """An option may be typed with hyphens. A table may be a model's, whose name keeps its own."""
    return name if text.lstrip().startswith("{") else name.replace("-", "_")


def _option(name: str, text: str) -> Any:
    try:
        return text if is_secret_name(name) else json.loads(text)
    except (ValueError, RecursionError) as error:
        if text.lstrip().startswith(("{", "[")):
            raise UsageError(f"The model option '{name}' is not valid JSON: {error}.") from None
        return text


def read_settings(args: Namespace) -> Settings:
    return Settings.load(args.config, **given_options(args))


def read_request(text: str) -> str:
    request = sys.stdin.read() if text == "-" else text
    if not request.strip():
        raise UsageError('The request is empty. Say what you want, as in: planfold run "What is 17% of 240?"')
    return request.encode(errors="replace").decode()


def check_writable(*files: str | None) -> None:
    """Before a run, so that a mistyped folder does not cost one."""
    for path in map(Path, filter(None, files)):
        if path.is_dir() or not path.parent.is_dir():
            cause = "it is a folder" if path.is_dir() else f"the folder {path.parent} does not exist"
            raise UsageError(f"Cannot write {path}: {cause}. Name a file in a folder that exists.")


def _load_tools(settings: Settings) -> list[BaseTool]:
    with redirect_stdout(sys.stderr):  # A tools file may print as it is imported.
        return load_tools(sources_with_builtins(settings.tools), settings=settings)


def open_catalogue(settings: Settings) -> Catalogue:
    """For the commands that rank nothing, since an index imports NumPy and FAISS."""
    catalogue = Catalogue(_load_tools(settings))
    check_names(catalogue, settings.pinned_tools, "pinned_tools")
    return catalogue


def open_index(settings: Settings, model: str | None = None) -> "ToolIndex":
    from ..retrieval import ToolIndex

    stored = settings.model_copy(update={"index_path": settings.index_path or str(cache_dir() / "index")})
    return ToolIndex(_load_tools(settings), model, settings=stored)


def require_callable(index: "ToolIndex") -> None:
    if described := [spec.name for spec in index.catalogue if (spec.tool.metadata or {}).get("described_only")]:
        raise UsageError(
            f"'{described[0]}' comes from a file of descriptions, which serves `check`, `plan` and `tools` only. "
            "To call tools, give their MCP config, OpenAPI document or Python file."
        )


def prepare(index: "ToolIndex", settings: Settings) -> None:
    """Download and index before the live view starts, since each has a progress bar of its own."""
    from ..models import load_model
    from ..models.local.chat import LocalModel
    from ..retrieval.selection import OFFERED_WHOLE

    if isinstance(model := load_model(settings.model, settings), LocalModel):
        model.download()
    if len(index.catalogue) > OFFERED_WHOLE:
        index.build()
        suggest_examples(index, model)
