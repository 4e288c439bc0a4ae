"""python -m benchmarks.quality [SUITE ...] --data FOLDER [-m MODEL]. See docs/benchmarks.md."""

import argparse
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from langchain_core.language_models import BaseChatModel

from planfold.configs import PlanfoldError, UsageError
from planfold.configs.paths import cache_dir
from planfold.models import load_model

from .journal import Journal, file_name
from .running import run_missing
from .suites import SUITES, Bench
from .tables import TABLES, Results

PAGE = Path(__file__).parents[2] / "docs" / "benchmarks.md"


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.quality", description="Measure a real model's answers.")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)}; all by default")
    parser.add_argument("--data", type=Path, default=Path("data"), help="the folder that holds bfcl/ and hotpotqa/")
    parser.add_argument("-m", "--model", default="local", help="as for planfold run")
    parser.add_argument("--systems", nargs="+", help="run only these, such as planfold or react")
    parser.add_argument("--split", choices=("report", "tune"), default="report", help="tune prompts on 'tune' only")
    parser.add_argument("-n", "--cases", type=_positive, help="cases of each suite, instead of its own number")
    parser.add_argument("--jobs", type=_positive, default=1, help="cases at once")
    parser.add_argument("--results", type=Path, help="where results are kept; by default, in the cache, by model")
    parser.add_argument("--model-card", action="store_true", help="the model is SmolLM2, on a server of your own")
    parser.add_argument("--no-run", action="store_true", help="only score the results that there are")
    parser.add_argument("--write", nargs="?", type=Path, const=PAGE, metavar="PAGE", help="rewrite the docs' tables")
    args = parser.parse_args(arguments)
    if unknown := set(args.suites) - set(SUITES):
        parser.error(f"there is no suite {min(unknown)!r}; choose from {', '.join(SUITES)}")
    return args


def measure(args: argparse.Namespace, model: BaseChatModel) -> None:
    folder = args.results or cache_dir() / "benchmarks" / "quality" / file_name(args.model)
    bench = Bench(args.data, model, args.split, folder / "scratch", args.model_card or args.model == "local")
    suites = {name: SUITES[name](bench) for name in args.suites or SUITES}
    systems = dict.fromkeys(system for suite in suites.values() for system in suite.systems)
    if unknown := set(args.systems or ()) - set(systems):
        raise UsageError(f"There is no system {min(unknown)!r}. Choose from {', '.join(systems)}.")
    for name, suite in suites.items():
        cases = suite.cases[: args.cases or suite.size]
        results: Results = {}
        for system, setup in suite.systems.items():
            journal = Journal(folder / name / system)
            if not args.no_run and system in (args.systems or systems):
                run_missing(setup, cases, journal, args.jobs)
            if done := [(case, entry) for case in cases if (entry := journal.get(case.id))]:
                results[system] = done
        if results:
            table = TABLES[name](results)
            print(f"## {name}\n\n{table}\n", flush=True)
            if args.write:
                _rewrite(args.write, name, table)


def _rewrite(page: Path, name: str, table: str) -> None:
    marked = re.compile(rf"(<!-- {name} -->\n).*?(<!-- /{name} -->)", re.DOTALL)
    if not page.is_file() or not marked.search(text := page.read_text(encoding="utf-8")):
        raise UsageError(f"{page} has no lines <!-- {name} --> and <!-- /{name} --> to write between. Add them.")
    page.write_text(marked.sub(lambda found: f"{found[1]}{table}\n{found[2]}", text), encoding="utf-8")


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError("must be a whole number above 0")
    return int(text)


def main() -> int:
    args = parse(None)
    try:
        measure(args, load_model(args.model))
    except PlanfoldError as error:
        print(error, file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
