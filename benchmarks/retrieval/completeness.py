"""The share of requests for which the planner is offered every tool that it needs, within the default budget."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from planfold.configs import Settings
from planfold.models.tokens import estimate_tokens
from planfold.retrieval import ToolIndex
from planfold.retrieval.finder import Choice, Need
from planfold.retrieval.replies import Ask
from planfold.retrieval.selection import select, within
from planfold.tools.core.signature import signature

from .sets import LabelledSet, Query
from .systems import Rank
from .vectors import CachedEmbeddings

SETS = ("toolbench", "seal_tools", "livemcpbench", "nestful", "restbench_tmdb", "restbench_spotify")
SIZES = (500, 4000)


@dataclass(frozen=True)
class Offer:
    query: Query
    names: list[str]
    tokens: int
    documented: list[str]

    @property
    def is_documented(self) -> bool:
        """Whether the plan needs no further model call to read a tool's documentation."""
        return all(set(need) & set(self.documented) for need in self.query.needs)

    @property
    def is_complete(self) -> bool:
        return all(set(need) & set(self.names) for need in self.query.needs)


def index_of(
    labelled: LabelledSet, embeddings: CachedEmbeddings, examples: Mapping[str, Sequence[str]] | None = None
) -> ToolIndex:
    own = {tool.name: examples[tool.name] for tool in labelled.tools if examples and tool.name in examples}
    return ToolIndex(labelled.tools, embeddings=embeddings, examples=own)


def offer(index: ToolIndex, query: Query, settings: Settings, ask: Ask | None = None) -> Offer:
    return _offer_of(query, select(index, Need(query.text), settings, ask))


def plain_offer(index: ToolIndex, query: Query, rank: Rank) -> Offer:
    """As many of another ranking's best tools as fit the same budget."""
    choices = [Choice(index.catalogue.by_name[name], "match", "") for name in rank(query.text)]
    return _offer_of(query, within(choices, index.settings.max_tools, index.settings.tool_tokens))


def _offer_of(query: Query, choices: list[Choice]) -> Offer:
    texts = [f"{choice.spec.plan_name}, " if choice.is_name_only else signature(choice.spec) for choice in choices]
    documented = [choice.spec.name for choice in choices if not choice.is_name_only]
    return Offer(query, [choice.spec.name for choice in choices], sum(map(estimate_tokens, texts)), documented)
