"""The searchable index of a tool catalogue."""

import copy
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from threading import RLock
from typing import Any

from langchain_core.embeddings import Embeddings
from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool

from ..configs import Settings, UsageError
from ..models import load_model
from ..tools.core.catalogue import Catalogue
from ..tools.core.shapes import required
from ..tools.core.spec import ToolSpec
from .documents import documentation
from .embedder import Embedder
from .examples import Examples, check_names, given_examples
from .finder import Choice, Finder, Need
from .generator import generate_examples
from .replies import Ask, asker
from .store import FileStore, MemoryStore, Store

INDEX_FILE = "index.sqlite"
_GENERAL_SEARCH = re.compile(
    r"(?i)(\w+[_-])?(web|internet|wikipedia)[_-]?search|search([_-]?(web|wikipedia|documents))?"
)


class ToolIndex:
    """Finds the tools that fit a request. Nothing is embedded until the first search, or `build()`.

    `model` writes example requests for the tools that lack them, at once, and extracts intents for `search`.
    `examples` gives your own, by tool name. `path` is a folder that keeps the work from one process to the next.
    """

    def __init__(
        self,
        tools: Iterable[BaseTool | Callable[..., Any]],
        model: BaseChatModel | str | None = None,
        embeddings: Embeddings | str | None = None,
        examples: Mapping[str, Sequence[str]] | None = None,
        path: str | Path | None = None,
        *,
        settings: Settings | None = None,
    ) -> None:
        self.settings = settings or Settings()
        self.catalogue = Catalogue(tools)
        check_names(self.catalogue, self.settings.pinned_tools, "pinned_tools")
        self._embedder = Embedder(self.settings.embeddings if embeddings is None else embeddings)
        self._given = given_examples(self.catalogue, examples)
        self._store = _open_store(path or self.settings.index_path)
        self._finders: dict[str, Finder] = {}
        self._lock = RLock()
        self._ask: Ask | None = None
        if model is not None:
            chat = load_model(model, self.settings)
            self._ask = asker(chat, 0, self.settings.model_retries)
            generate_examples(chat, self._documents, self._examples, self.settings)
        if path is not None:
            self.build()

    def build(self) -> None:
        """Embed now, and store, whatever the first search would have to."""
        if self.catalogue:
            self._finder(self.settings.retrieval)

    def search(self, request: str, k: int = 5) -> list[BaseTool]:
        """The `k` tools that fit best, best first, and any pinned ones."""
        return [choice.spec.tool for choice in self._explain(Need(request), k, self.settings, self._ask)]

    def retrieve(self, query: str, tools: Sequence[BaseTool], runtime: Any = None) -> list[Any]:
        """For LangChain: `ToolSearchMiddleware(retriever=index, searchable_tools=tools)`."""
        from langchain.agents.middleware.tool_search import SearchHit

        allowed = {tool.name: tool for tool in tools}
        withheld = sum(name not in allowed for name in self.catalogue.by_name)
        found = [allowed[tool.name] for tool in self.search(query, 5 + withheld) if tool.name in allowed]
        return [SearchHit(tool) for tool in found[:5]]

    def _with_tools(self, tools: Iterable[BaseTool]) -> "ToolIndex":
        """A copy for other tools. Those that it has already keep their vectors and example requests."""
        index = copy.copy(self)
        index.catalogue, index._finders = Catalogue(tools, self.catalogue), {}
        given = {self.catalogue[row].name: requests for row, requests in self._given.items()}
        index._given = given_examples(index.catalogue, None)
        index._given |= {row: given[spec.name] for row, spec in enumerate(index.catalogue) if spec.name in given}
        for derived in ("_general_searches", "_documents", "_examples"):
            vars(index).pop(derived, None)
        return index

    def _explain(self, need: Need, k: int, settings: Settings, ask: Ask | None) -> list[Choice]:
        if not isinstance(need.request, str) or type(k) is not int or k < 1:
            raise UsageError("search() takes a request as text and a count of 1 or more, as in search('weather', k=5).")
        return self._finder(settings.retrieval).find(need, k, settings, ask) if self.catalogue else []

    def _learn(self, request: str, tool_names: Iterable[str]) -> None:
        used = set(tool_names)
        with self._lock:
            for row in (row for row, spec in enumerate(self.catalogue) if spec.name in used):
                self._examples.learn(row, request)
                self._finders = {}

    def _without_examples(self) -> list[str]:
        """The documentation of the tools that have no example request."""
        return [document for row, document in enumerate(self._documents) if not self._examples.of(row)]

    def _finder(self, method: str) -> Finder:
        with self._lock:
            if method not in self._finders:
                examples = [self._examples.of(row) for row in range(len(self.catalogue))]
                self._finders[method] = Finder(
                    self.catalogue, self._documents, examples, method, self._embedder, self._store
                )
            return self._finders[method]

    @cached_property
    def _general_searches(self) -> list[ToolSpec]:
        """A question about Lima shares no word or meaning with "Search the web", so no ranking would find it."""
        named = [spec for spec in self.catalogue if _GENERAL_SEARCH.fullmatch(spec.name.rpartition("__")[2])]
        return [spec for spec in named if spec.effect != "write" and len(required(spec.parameters)) == 1]

    @cached_property
    def _documents(self) -> list[str]:
        return [documentation(spec) for spec in self.catalogue]

    @cached_property
    def _examples(self) -> Examples:
        return Examples(self._documents, self._given, self._store)


def _open_store(path: str | Path | None) -> Store:
    if path is None:
        return MemoryStore()
    if (folder := Path(path).expanduser()).is_file():
        raise UsageError(f"{path} is a file, but an index is kept in a folder. Name a folder, new or old.")
    return FileStore(folder / INDEX_FILE)
