"""Says once, for each catalogue, what `planfold index` would cost and gain."""

from typing import TYPE_CHECKING, Any

from .plain import say

if TYPE_CHECKING:
    from ..retrieval import ToolIndex

_WORTH_EXAMPLES = 100  # From this many tools, example requests make a clear difference.


def suggest_examples(index: "ToolIndex", model: Any = None) -> None:
    from ..models.client import Client
    from ..retrieval.generator import estimate_usage
    from ..retrieval.store import key_of

    if len(index.catalogue) < _WORTH_EXAMPLES or len(lacking := index._without_examples()) < _WORTH_EXAMPLES:
        return
    client = None if model is None else Client(model, {})
    price = client.price if client and not client.is_local else None
    said = key_of("priced" if price else "suggested", *sorted(index.catalogue.by_name))
    if index._store.get([said]):
        return
    calls = estimate_usage(lacking, index.settings)
    cost = f"about {round(sum(call.input + call.output for call in calls), -3):,} tokens"
    if price:
        cost += f", or ${max(0.01, sum(map(price, calls))):,.2f} with this model"
    say(
        f"{len(lacking):,} tools have no example requests. `planfold index` has a model write some, once, for {cost}. "
        "On public sets, they raise the ranking's score by up to a fifth."
    )
    index._store.put({said: b""})
