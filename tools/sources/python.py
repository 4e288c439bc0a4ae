"""A user's own Python file as a source."""

import contextlib
import hashlib
import importlib.util
import inspect
import sys
import traceback
import warnings
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

from langchain_core.tools import BaseTool

from ...configs.errors import UsageError
from ..core.catalogue import Catalogue
from ..core.errors import ToolWarning


def load_python(path: Path) -> list[BaseTool]:
    """The file's `tools` list if it has one, or else its tools and the public functions that it defines."""
    module = _import(path)
    for name in ("tools", "TOOLS"):
        if isinstance(listed := getattr(module, name, None), list | tuple):
            try:
                return [spec.tool for spec in Catalogue(listed)]
            except UsageError as error:
                raise UsageError(f"In {path}: {error}") from None
    tools = []
    for candidate in _candidates(module):
        try:
            tools.append(Catalogue([candidate])[0].tool)
        except UsageError as error:
            if isinstance(candidate, BaseTool):
                raise UsageError(f"In {path}: {error}") from None
            warnings.warn(f"A function in {path} is left out. {error}", ToolWarning, stacklevel=2)
    if not tools:
        raise UsageError(f"{path} defines no tools. Write a function whose name has no leading _, or a `tools` list.")
    return tools


def _candidates(module: ModuleType) -> list:
    exported = getattr(module, "__all__", None)
    found = {}
    for name, value in vars(module).items():
        if name not in exported if exported is not None else name.startswith("_") or name == "main":
            continue
        is_function = callable(value) and inspect.isfunction(inspect.unwrap(value))
        if isinstance(value, BaseTool) or (is_function and (exported or value.__module__ == module.__name__)):
            found[id(value)] = value
    # After `search_tool = tool(search)`, the function is not a second tool.
    wrapped = {id(getattr(tool, part, None)) for tool in found.values() for part in ("func", "coroutine")}
    return [value for key, value in found.items() if key not in wrapped]


def _import(path: Path) -> ModuleType:
    file = path.resolve()
    # Its own name may be taken: `tools` often is. As a package, it can also import its siblings relatively.
    name = f"planfold_user_{hashlib.sha256(bytes(file)).hexdigest()[:12]}"
    loader = SourceFileLoader(name, str(file))
    spec = importlib.util.spec_from_file_location(
        name, file, loader=loader, submodule_search_locations=[str(file.parent)]
    )
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    if str(file.parent) not in sys.path:
        sys.path.insert(0, str(file.parent))  # It stays, for imports inside functions.
    try:
        with contextlib.redirect_stdout(sys.stderr):  # Standard output is for the answer, or the MCP protocol.
            loader.exec_module(module)
    except (Exception, SystemExit) as error:
        del sys.modules[name]
        raise UsageError(f"Cannot import {path}{_where(error, file)}: {_cause(error)}") from error
    return module


def _where(error: BaseException, file: Path) -> str:
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError):
        places.append((error.filename or "", error.lineno))
    own = [(Path(name), line) for name, line in places if Path(name).parent == file.parent]
    if not own:
        return ""
    return f", line {own[-1][1]}" if own[-1][0] == file else f" ({own[-1][0].name}, line {own[-1][1]})"


def _cause(error: BaseException) -> str:
    text = error.msg if isinstance(error, SyntaxError) else " ".join(str(error).split())
    fix = " Install it in the environment that runs Planfold." if isinstance(error, ModuleNotFoundError) else ""
    return f"{type(error).__name__}: {text.rstrip('.')}.{fix}"
