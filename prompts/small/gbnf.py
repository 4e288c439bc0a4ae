"""Building blocks for GBNF, the grammar format of llama.cpp."""

from collections.abc import Iterable


def text(exact: str) -> str:
    """A terminal. Nothing in `exact` can close it or start a rule."""
    escaped = (f"\\x{ord(c):02x}" if c < " " else f"\\{c}" if c in '"\\' else c for c in exact)
    return '"' + "".join(escaped).encode(errors="replace").decode() + '"'


def either(options: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(options))
    return distinct[0] if len(distinct) == 1 else f"({' | '.join(distinct)})"


class Rules:
    """A grammar under construction. Equal bodies share one rule."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}

    def add(self, body: str) -> str:
        """Return the name of a rule that matches `body`."""
        return self._names.setdefault(body, f"n{len(self._names)}")

    def listed(self, item: str, opening: str, closing: str, *, may_be_empty: bool = True) -> str:
        item = self.add(item)
        return self.add(f'{text(opening)} ({item} (", " {item})*){"?" * may_be_empty} {text(closing)}')

    def in_order(self, parts: list[tuple[str, bool]]) -> str:
        """Comma-separated parts, each given with whether it is required."""
        first = following = '""'  # What may come from here on: with nothing before it, and after another part.
        for part, is_required in reversed(parts):
            part = self.add(part)
            first = self.add(f"{part} {following}" + ("" if is_required else f" | {first}"))
            following = self.add(f'(", " {part}){"" if is_required else "?"} {following}')
        return first

    def write(self, root: str) -> str:
        return "\n".join([f"root ::= {root}", *(f"{name} ::= {body}" for body, name in self._names.items())]) + "\n"
