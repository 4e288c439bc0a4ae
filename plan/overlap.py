"""Whether two writes of one comprehension name different things, and so may overlap."""

import posixpath
import re
from pathlib import PurePosixPath
from typing import Any

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_PATHS = {"path", "file", "filename", "filepath", "url", "uri"}
_IDENTIFIERS = {"id", "uuid", "number", "key", "sku", *_PATHS}


class Claims:
    """What the unfinished writes name. `id=1, repo_id=7` and `id=2, repo_id=7` differ; two edits of one path do not."""

    def __init__(self) -> None:
        self._things: set[frozenset[tuple[str, str]]] = set()
        self._roles: dict[str, set[tuple[str, frozenset[str]]]] = {}
        self._paths: set[str] = set()
        self._folders: set[str] = set()

    def add(self, args: dict[str, Any]) -> None:
        names, paths = _named(args)
        self._things.add(frozenset(names.items()))
        for parameter, value in names.items():
            self._roles.setdefault(value, set()).add((parameter, frozenset(names)))
        self._paths |= paths
        self._folders |= _folders(paths)

    def allow(self, args: dict[str, Any]) -> bool:
        if not self._things:
            return True
        names, paths = _named(args)
        if not names or frozenset() in self._things or frozenset(names.items()) in self._things:
            return False
        # One thing in two roles, as in a transfer from the account that another transfer fills.
        if any(self._roles.get(value, set()) - {(name, frozenset(names))} for name, value in names.items()):
            return False
        return self._paths.isdisjoint(paths | _folders(paths)) and self._folders.isdisjoint(paths)


def _named(args: dict[str, Any]) -> tuple[dict[str, str], set[str]]:
    """The arguments that name something, and those among them that are paths."""
    kinds = {name: "".join(_WORD.findall(name)[-1:]).lower() for name in args}
    names = {
        name: posixpath.normpath(str(value).replace("\\", "/").casefold())
        for name, value in args.items()
        if kinds[name] in _IDENTIFIERS and type(value) in (str, int)
    }
    return names, {value for name, value in names.items() if kinds[name] in _PATHS}


def _folders(paths: set[str]) -> set[str]:
    return {str(folder) for path in paths for folder in PurePosixPath(path).parents}
