"""Tools as a prompt lists them, and how much of a catalogue stands in every prompt."""

import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..configs import Settings
from ..models.tokens import estimate_tokens
from ..retrieval.selection import OFFERED_WHOLE
from ..retrieval.text import spaced, terms
from ..tools.core.shapes import one_line, required
from ..tools.core.signature import commented, signature
from ..tools.core.spec import ToolSpec
from .shared_sentences import grouped

_FEWEST_TOKENS = 8  # That a signature takes.
_FOR_SOURCES = 500
_CHOICES = {"max_tools", "tool_tokens", "retrieval", "intents"}


@dataclass(frozen=True)
class Overview:
    text: str = ""
    is_whole: bool = False
    has_all_names: bool = False


def overview(specs: Sequence[ToolSpec], settings: Settings) -> Overview:
    """A small catalogue whole, the names of a medium one, and the sources of a large one."""
    is_few = len(specs) <= min(OFFERED_WHOLE, settings.max_tools)
    chosen = settings.model_fields_set  # Whoever tunes retrieval wants it used.
    tokens = 0 if chosen & _CHOICES and "catalogue_tokens" not in chosen else settings.catalogue_tokens
    if is_few or len(specs) * _FEWEST_TOKENS <= tokens:
        text = "\n".join(["Tools:", *signatures(specs).values()])
        if is_few or estimate_tokens(text) <= tokens:
            return Overview("\n".join([text, *source_notes(specs)]), is_whole=True)
    # The longer list also lifts the system message to the length from which providers cache it.
    for entry in (_outline, lambda spec: spec.plan_name) if len(specs) <= settings.index_tokens else ():
        if estimate_tokens(names := ", ".join(map(entry, specs))) <= settings.index_tokens:
            return Overview(f"All tools: {names}", has_all_names=True)
    counts = Counter(spec.source for spec in specs)
    sources = ", ".join(f"{one_line(source)} ({count})" for source, count in counts.items())
    is_telling = len(counts) > 1 and estimate_tokens(sources) <= min(settings.index_tokens, _FOR_SOURCES)
    return Overview(f"Sources of tools: {sources}" if is_telling else "")


def _outline(spec: ToolSpec) -> str:
    """Its name and what it cannot be called without."""
    needed = [alias for alias, name in spec.aliases.items() if name in required(spec.parameters)]
    return f"{spec.plan_name} (needs {' '.join(needed)})" if needed else spec.plan_name


def signatures(specs: Sequence[ToolSpec]) -> dict[str, str]:
    """By `key_of`. Sentences that open or close several descriptions stand once, above the first of those tools."""
    written = {}
    for group in grouped(specs):
        shared = {"begins": group.opening, "ends": group.closing}
        heading = "".join(
            f"# Each of the next {len(group.own)} descriptions {place}: {commented(text)}\n"
            for place, text in shared.items()
            if text.strip()
        )
        for spec, description in group.own.items():
            written[key_of(spec)] = heading + signature(spec, description=description)
            heading = ""
    return written


def key_of(spec: ToolSpec) -> str:
    """It changes with the tool's text, so that a thread is shown a changed tool again."""
    return f"{spec.name} {zlib.crc32(signature(spec).encode(errors='replace')):x}"


def is_current(key: str, tools: Mapping[str, ToolSpec]) -> bool:
    spec = tools.get(key.rpartition(" ")[0])
    return spec is not None and key_of(spec) == key


def fitting(specs: Sequence[ToolSpec], tokens: int) -> list[ToolSpec]:
    """The first tool, and each later one that there is still room for."""
    kept: list[ToolSpec] = []
    for spec in specs:
        cost = estimate_tokens(signature(spec))
        if cost <= tokens or not kept:
            kept.append(spec)
            tokens -= cost
    return kept


def source_notes(specs: Sequence[ToolSpec]) -> list[str]:
    """What the servers of these tools say about using them."""
    said = {
        (spec.source, text) for spec in specs if isinstance(text := (spec.tool.metadata or {}).get("instructions"), str)
    }
    return [
        f"# On the tools from {one_line(source)}: {commented(text)}" for source, text in sorted(said) if text.strip()
    ]


def nearest_first(specs: Sequence[ToolSpec], request: str) -> list[ToolSpec]:
    """A rough order for tools that retrieval has not ranked."""
    words = set(terms(request[:3000]))
    return sorted(specs, key=lambda spec: -len(words.intersection(terms(spaced(spec.name)))))
