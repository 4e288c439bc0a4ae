"""Identifiers for tools and parameters whose own names Python would not accept."""

import keyword
import unicodedata
from collections.abc import Collection, Sequence

_PLAN_FUNCTIONS = "llm answer join attempt paginate group_by find_tools"
_PYTHON_FUNCTIONS = (
    "abs all any bool dict divmod enumerate filter float int isinstance len list map max min next pow range repr "
    "reversed round set sorted str sum tuple zip"
)
RESERVED = frozenset(f"{_PLAN_FUNCTIONS} {_PYTHON_FUNCTIONS}".split())
"""What a plan must always be able to call. Its other functions, such as `mean` or `today`, give way to a tool."""


def plan_names(names: Sequence[str], reserved: Collection[str] = ()) -> list[str]:
    """A distinct identifier for each of the distinct `names`. A name that is already a free identifier keeps it."""
    stems = [_identifier(name, reserved) for name in names]
    taken = {name for name, stem in zip(names, stems, strict=True) if name == stem}
    if len(taken) == len(names):
        return stems
    last_suffix: dict[str, int] = {}
    chosen = []
    for name, stem in zip(names, stems, strict=True):
        candidate = stem
        while name != stem and candidate in taken:
            last_suffix[stem] = last_suffix.get(stem, 1) + 1
            candidate = f"{stem}_{last_suffix[stem]}"
        taken.add(candidate)
        chosen.append(candidate)
    return chosen


def _identifier(name: str, reserved: Collection[str]) -> str:
    name = unicodedata.normalize("NFKC", name)  # As Python's parser does.
    if not name.isidentifier():
        name = "".join(character if f"_{character}".isidentifier() else "_" for character in name)
        name = name if name.isidentifier() else f"_{name}"
    return f"{name}_" if keyword.iskeyword(name) or name in reserved else name
