"""Word's automatic numbers. A file holds only the rules for them, so they are counted here as Word counts them."""

import re
from typing import Any

from .numerals import numeral

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_LEVELS = 9


def setting(element: Any, path: str) -> str | None:
    """The value at a path such as `pPr/pStyle`."""
    found = None if element is None else element.find("/".join(W + name for name in path.split("/")))
    return None if found is None else found.get(f"{W}val", "true")


def _by_id(root: Any, name: str, key: str) -> dict[str, Any]:
    return {} if root is None else {child.get(W + key): child for child in root.iterfind(W + name)}


class Numbering:
    """Give it each paragraph once, in order."""

    def __init__(self, numbering: Any, styles: Any) -> None:
        self._lists = _by_id(numbering, "num", "numId")
        self._definitions = _by_id(numbering, "abstractNum", "abstractNumId")
        self._styles = _by_id(styles, "style", "styleId")
        self._counts: dict[str, dict[int, int]] = {}  # Lists that share a definition count on from each other.
        self._begun: set[tuple[str, int]] = set()

    def label(self, paragraph: Any) -> str:
        """Such as `4.2` or `(b)`. A bullet or a plain paragraph has none."""
        owners = [paragraph, *self._styles_of(paragraph)]
        list_id = next(filter(None, (setting(owner, "pPr/numPr/numId") for owner in owners)), "")
        if list_id not in self._lists:
            return ""
        definition = self._definition_of(list_id)
        overrides = _by_id(self._lists[list_id], "lvlOverride", "ilvl")
        rules = _by_id(self._definitions.get(definition), "lvl", "ilvl")
        for override in overrides.values():
            rules |= _by_id(override, "lvl", "ilvl")
        levels = [rules.get(str(depth)) for depth in range(_LEVELS)]
        depth = _depth(owners, levels)
        if levels[depth] is None:
            return ""
        counts = self._counts.setdefault(definition, {})
        restart = setting(overrides.get(str(depth)), "startOverride")
        if restart and (list_id, depth) not in self._begun:
            counts.pop(depth, None)
        self._begun.add((list_id, depth))
        starts = [
            int(setting(overrides.get(str(index)), "startOverride") or setting(level, "start") or 0)
            for index, level in enumerate(levels)
        ]
        _count(counts, depth, starts, levels)
        return _written(counts, depth, levels)

    def _styles_of(self, paragraph: Any) -> list[Any]:
        """Its style, and those that it is based on."""
        found = []
        style = self._styles.get(setting(paragraph, "pPr/pStyle") or "")
        while style is not None and style not in found:
            found.append(style)
            style = self._styles.get(setting(style, "basedOn") or "")
        return found

    def _definition_of(self, list_id: str) -> str:
        """A definition may only point to a list style, which has the real one."""
        own = setting(self._lists[list_id], "abstractNumId") or ""
        style = self._styles.get(setting(self._definitions.get(own), "numStyleLink") or "")
        linked = self._lists.get(setting(style, "pPr/numPr/numId") or "")
        return setting(linked, "abstractNumId") or own


def _depth(owners: list[Any], levels: list[Any]) -> int:
    by_style = {setting(level, "pStyle") or "": depth for depth, level in enumerate(levels)}
    for owner in owners:
        if depth := setting(owner, "pPr/numPr/ilvl"):
            return min(max(int(depth), 0), _LEVELS - 1)
        if owner.get(f"{W}styleId") in by_style:
            return by_style[owner.get(f"{W}styleId")]
    return 0


def _count(counts: dict[int, int], depth: int, starts: list[int], levels: list[Any]) -> None:
    for above in range(depth):
        counts.setdefault(above, starts[above])
    counts[depth] = counts[depth] + 1 if depth in counts else starts[depth]
    for below in range(depth + 1, _LEVELS):
        if depth < int(setting(levels[below], "lvlRestart") or below):
            counts.pop(below, None)


def _written(counts: dict[int, int], depth: int, levels: list[Any]) -> str:
    def style_of(level: Any) -> str:
        found = [] if level is None else list(level.iter(f"{W}numFmt"))
        return found[-1].get(f"{W}val", "") if found else "decimal"  # The last is the fallback for a custom one.

    def number(place: re.Match[str]) -> str:
        index = int(place[1]) - 1
        style = style_of(levels[index])
        if style == "none" or index not in counts:
            return ""
        return numeral(counts[index], "decimal" if is_legal and style != "decimalZero" else style)

    if style_of(levels[depth]) == "bullet":
        return ""
    is_legal = setting(levels[depth], "isLgl") in ("true", "1", "on")  # Article II has the section 2.1.
    return re.sub("%([1-9])", number, setting(levels[depth], "lvlText") or "").strip()
