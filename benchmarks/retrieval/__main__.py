"""python -m benchmarks.retrieval DATA [PART ...]. See docs/benchmarks.md."""

import argparse
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import fmean

import ir_measures

from planfold.configs.paths import cache_dir
from planfold.models import load_model

from ..markdown import table
from .replies import SAMPLED_SETS, Replies
from .sets import TITLES, LabelledSet, Query, read_lines, read_sets
from .speed import speed_table
from .systems import Examples, Rank, Systems
from .vectors import CachedEmbeddings

PARTS = ("no-model", "examples", "ask", "model", "speed")
Rows = Mapping[str, Callable[[Systems], Rank]]


def score(rank: Rank, labelled: LabelledSet, queries: Sequence[Query]) -> float:
    """nDCG@5, or for the RestBench sets, the share of requests with every needed tool among the first 10."""
    ranked = {query.id: rank(query.text) for query in queries}
    if labelled.name.startswith("restbench"):
        return fmean(all(set(need) & set(ranked[query.id]) for need in query.needs) for query in queries)
    # Of tools that count as the same, the one ranked first is the label.
    labels = {q.id: {next((n for n in ranked[q.id] if n in need), need[0]): 1 for need in q.needs} for q in queries}
    run = {id: {name: -float(place) for place, name in enumerate(names)} for id, names in ranked.items()}
    return ir_measures.calc_aggregate([ir_measures.nDCG @ 5], labels, run)[ir_measures.nDCG @ 5]


def compare(
    rows: Rows, sets: Sequence[LabelledSet], embeddings: CachedEmbeddings, pick: Callable[[list[Query]], list[Query]]
) -> str:
    def cell(label: str, labelled: LabelledSet) -> str:
        queries = [query for query in pick(labelled.queries) if query.held_out or "held-out" not in label]
        return f"{score(rows[label](Systems(labelled, embeddings)), labelled, queries):.3f}"

    header = ["Ranking", *(f"{TITLES[labelled.name]} ({len(pick(labelled.queries)):,})" for labelled in sets)]
    return table(header, [[label, *(cell(label, labelled) for labelled in sets)] for label in rows])


NO_MODEL: Rows = {
    "BM25": Systems.bm25,
    "Dense": lambda systems: systems.planfold("dense"),
    "LangChain's `BM25ToolRetriever`": lambda systems: systems.langchain(by_meaning=False),
    "LangChain's `EmbeddingToolRetriever`": lambda systems: systems.langchain(by_meaning=True),
    "**Planfold's default**": Systems.planfold,
    "The same, on the held-out half": Systems.planfold,
}


def with_examples(written: Examples, own: Examples) -> Rows:
    def first(count: int) -> Callable[[Systems], Rank]:
        return lambda systems: systems.planfold("reinvoke", {name: some[:count] for name, some in written.items()})

    rows = {f"Re-Invoke's query generator alone, m = {count}, mean": first(count) for count in (1, 5, 10)}
    rows["The same, m = 10, max"] = lambda systems: systems.nearest_expansion(written)
    rows["**Planfold's default, with those examples**"] = lambda systems: systems.planfold(examples=written)
    rows["The same, on the held-out half"] = lambda systems: systems.planfold(examples=written)
    if own:
        rows[f"Query generator alone, the local model's for {len(own)} tools"] = lambda s: s.planfold("reinvoke", own)
        rows["Planfold's default, with the local model's"] = lambda systems: systems.planfold(examples=own)
    return rows


def with_model(written: Examples, replies: Replies) -> Rows:
    return {
        "Dense": lambda systems: systems.planfold("dense"),
        "HyDE": lambda systems: systems.hyde(replies.ask),
        "Re-Invoke's intent extractor alone": lambda systems: systems.planfold("reinvoke", None, replies.ask),
        "Re-Invoke's query generator alone": lambda systems: systems.planfold("reinvoke", written),
        "Re-Invoke, whole": lambda systems: systems.planfold("reinvoke", written, replies.ask),
        "**Planfold's default, with the same examples**": lambda systems: systems.planfold(examples=written),
    }


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.retrieval", description="Measure tool retrieval.")
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=PARTS, help=f"of {', '.join(PARTS)}; only 'ask' calls the model")
    parser.add_argument("-m", "--model", default="local")
    parser.add_argument("--sample", type=int, default=40, help="requests of each set for the rows that need a model")
    parser.add_argument("--limit", type=int, help="requests of each set for the other rows (default: all)")
    parser.add_argument("--sizes", type=int, nargs="+", default=[16_000, 100_000])
    args = parser.parse_args()
    folder = cache_dir() / "benchmarks" / "retrieval"
    sets, embeddings, replies = (
        read_sets(args.data),
        CachedEmbeddings(folder / "vectors.db"),
        Replies(folder / "replies"),
    )
    if not sets or set(args.parts) - set(PARTS):
        parser.error(f"give a folder that holds some of {', '.join(TITLES)}, and parts from {', '.join(PARTS)}")
    if "no-model" in args.parts:
        print(compare(NO_MODEL, list(sets.values()), embeddings, lambda queries: queries[: args.limit]), end="\n\n")
    if "ask" in args.parts:
        replies.collect(load_model(args.model), sets, args.sample)
    if {"examples", "model"} & set(args.parts):
        written = {r["name"]: r["queries"] for r in read_lines(args.data / "toole_single" / "synthetic_queries.jsonl")}
        toole = [sets[name] for name in reversed(SAMPLED_SETS)]
        if "examples" in args.parts:
            rows = with_examples(written, replies.examples(sets["toole_single"]))
            print(compare(rows, toole, embeddings, lambda queries: queries[: args.limit]), end="\n\n")
        if "model" in args.parts:
            print(compare(with_model(written, replies), toole, embeddings, lambda qs: qs[: args.sample]), end="\n\n")
    if "speed" in args.parts:
        print(speed_table(args.data, folder / "vectors.db", args.sizes))


if __name__ == "__main__":
    main()
