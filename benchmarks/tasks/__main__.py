"""python -m benchmarks.tasks SET -m MODEL. See docs/tasks.md."""

import argparse
import asyncio
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.quality.journal import Journal, file_name
from planfold.configs import PlanfoldError, UsageError
from planfold.configs.paths import cache_dir
from planfold.models import load_model

from . import players
from .accounts import account
from .crowd import in_crowd, read_crowd
from .running import Casting, run_missing
from .sets import SETS, load_set, positive
from .systems import SYSTEMS
from .tables import success_table


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.tasks", description="Measure success on whole tasks.")
    parser.add_argument("set", choices=SETS)
    parser.add_argument("-m", "--model", required=True, help="provider:name, desk:FOLDER for typed replies, or gold")
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS), help="run only these")
    parser.add_argument("-n", "--cases", type=positive, help="the size of the seeded sample; all cases by default")
    parser.add_argument("--crowd", type=Path, help="a file of tools, such as ToolBench's, to hide each case's among")
    parser.add_argument("--jobs", type=positive, default=4, help="cases at once")
    parser.add_argument("--results", type=Path, help="where records are kept; by default, in the cache, by model")
    parser.add_argument("--no-run", action="store_true", help="only print the table of the records that there are")
    args = parser.parse_args(arguments)
    args.desk = Path(args.model.removeprefix("desk:")) if args.model.startswith("desk:") else None
    if args.model in ("desk", "desk:") and not args.no_run:
        parser.error("name the desk's folder, as in desk:prompts")
    if args.desk and len(args.systems) > 1 and not args.no_run:
        parser.error("a desk serves one system, so that its player learns nothing from another: add --systems NAME")
    return args


def casting(args: argparse.Namespace) -> Casting:
    if args.desk:
        args.desk.mkdir(parents=True, exist_ok=True)
        (args.desk / "done").unlink(missing_ok=True)
        return lambda position, world: players.desk(args.desk, f"{position:03}")
    if args.model == "gold":
        return lambda position, world: players.gold(world)
    model = load_model(args.model)
    return lambda position, world: players.relay(model)


def measure(args: argparse.Namespace) -> str:
    cases = load_set(args.set).cases()[: args.cases]
    folder = args.results or cache_dir() / "benchmarks" / "tasks" / file_name("desk" if args.desk else args.model)
    title = f"{args.set}-crowd" if args.crowd else args.set
    if args.crowd:
        crowd = read_crowd(args.crowd)
        cases = [in_crowd(case, crowd) for case in cases]
    journals = {name: Journal(folder / title / name) for name in SYSTEMS}
    if not args.no_run:
        cast = casting(args)
        with asyncio.Runner() as runner:  # One loop, because the model's client keeps its connections.
            for name in args.systems:
                runner.run(run_missing(SYSTEMS[name], cases, cast, account, journals[name], args.jobs))
        if args.desk:
            (args.desk / "done").touch()
    results = {}
    for name, journal in journals.items():
        # Counted afresh, so that records made at different times are priced alike.
        if records := {c.id: record | account(record["exchanges"]) for c in cases if (record := journal.get(c.id))}:
            results[SYSTEMS[name].label] = records
    if not results:
        raise UsageError(f"{folder} has no records of '{args.set}'. Check --results and -m, or leave out --no-run.")
    return success_table(results, SYSTEMS["planfold"].label)


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        print(measure(parse(arguments)))
    except (PlanfoldError, OSError) as error:
        print(error, file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
