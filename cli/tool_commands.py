"""`planfold tools`."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from ..configs import Settings, UsageError
from ..tools.core.catalogue import Catalogue
from ..tools.core.signature import signature
from ..tools.core.spec import ToolSpec
from .asking import how_to_declare_a_read
from .example_advice import suggest_examples
from .plain import one_line, say, show, show_json
from .setup import open_catalogue, open_index, read_request, read_settings

if TYPE_CHECKING:
    from ..retrieval import ToolIndex
    from ..retrieval.replies import Ask

_MISSES_SHOWN = 20


def tools(args: Namespace) -> int:
    if args.eval and args.query:
        raise UsageError("Give a query or --eval, not both.")
    settings = read_settings(args)
    if args.eval:
        _evaluate(open_index(settings), args, settings)
    elif args.query is not None:
        _rank(open_index(settings), args, settings)
    else:
        _list(open_catalogue(settings), args)
    return 0


def _list(catalogue: Catalogue, args: Namespace) -> None:
    if args.json:
        show_json([_described(spec) for spec in catalogue])
        return
    width = min(40, max((len(spec.name) for spec in catalogue), default=0))
    for spec in catalogue:
        name, summary = one_line(spec.name, 200), one_line(spec.description, 86 - width)
        show(f"{name:{width}}  {_effect(spec):10}  {summary}")
    if undeclared := [spec.name for spec in catalogue if not spec.effect]:
        say(how_to_declare_a_read(undeclared))


def _rank(found: "ToolIndex", args: Namespace, settings: Settings) -> None:
    from ..retrieval.finder import Need

    choices = found._explain(Need(read_request(args.query)), args.k or settings.plain_count, settings, _ask(settings))
    suggest_examples(found)
    if args.json:
        show_json([_described(c.spec) | {"score": c.score, "why": c.why} for c in choices])
        return
    for place, choice in enumerate(choices, 1):
        score = "" if choice.score is None else f"{choice.score:.2f}, "
        effect = _effect(choice.spec)
        show(f"{place:2}. {one_line(choice.spec.name, 200)} ({effect})\n    {score}{choice.why}")


def _evaluate(found: "ToolIndex", args: Namespace, settings: Settings) -> None:
    from ..retrieval.evaluation import evaluate, read_labelled
    from ..retrieval.finder import Need

    k, ask = args.k or 5, _ask(settings)
    cases = read_labelled(Path(args.eval), found.catalogue)
    scores = evaluate(cases, lambda query: [c.spec.name for c in found._explain(Need(query), k, settings, ask)], k)
    if args.json:
        show_json(scores)
        return
    show(f"{len(cases):,} queries: nDCG@{k} {scores['ndcg']:.3f}, recall@{k} {scores['recall']:.3f}")
    for miss in scores["misses"][:_MISSES_SHOWN]:
        show(
            f"\n{one_line(miss['query'], 200)}\n  missed: {', '.join(miss['missed'])}\n  got: {', '.join(miss['got'])}"
        )
    if (more := len(scores["misses"]) - _MISSES_SHOWN) > 0:
        show(f"\n--json lists these and {more:,} more.")


def _ask(settings: Settings) -> "Ask | None":
    """A model is loaded only where intents are asked for outright."""
    from ..models import load_model
    from ..retrieval.replies import asker

    if settings.retrieval != "reinvoke" and settings.intents != "on":
        return None
    return asker(load_model(settings.llm_model or settings.model, settings), 0, settings.model_retries)


def _effect(spec: ToolSpec) -> str:
    return spec.effect or "undeclared"


def _described(spec: ToolSpec) -> dict[str, object]:
    return {
        "name": spec.name,
        "effect": _effect(spec),
        "source": spec.source,
        "signature": signature(spec),
    }
