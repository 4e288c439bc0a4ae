"""python -m benchmarks.peers DATA [--out FOLDER]. See docs/benchmarks.md."""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.peers.cases import INSTANT, SPEEDS
from benchmarks.peers.runs import Job
from benchmarks.peers.suite import SIZES, WORK, Suite, load_suite
from benchmarks.peers.systems import SYSTEMS
from benchmarks.peers.tables import write_results
from benchmarks.peers.workers import measure


def jobs_of(suite: Suite, system: str, size: int, speeds: list[str], work: list[str]) -> Iterator[Job]:
    for speed in speeds:
        for case in suite.cases.values():
            # Where no plan can word the answer, the plain system's run stands for both.
            if case.work in work and (case.wording or not SYSTEMS[system].plain):
                yield Job(system, case.work, size, speed, case.id)


def read_records(file: Path) -> dict[Job, dict[str, Any]]:
    """The latest of each job."""
    rows = map(json.loads, file.read_text(encoding="utf-8").splitlines()) if file.exists() else ()
    return {Job(*(row[key] for key in ("system", "work", "tools", "speed", "case"))): row for row in rows}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.peers", description="Compare tokens and time with peers.")
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=Path("benchmarks/results"), help="for the runs, table and chart")
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    parser.add_argument("--work", nargs="+", choices=WORK, default=list(WORK))
    parser.add_argument("--sizes", nargs="+", type=int, default=list(SIZES))
    parser.add_argument("--speeds", nargs="+", choices=[*SPEEDS, INSTANT], default=list(SPEEDS))
    parser.add_argument("--cases", type=int, default=3, help="of each kind of work")
    parser.add_argument("--workers", type=int, default=4, help="processes at once; runs mostly wait")
    parser.add_argument("--again", action="store_true", help="repeat runs that already have a record")
    parser.add_argument("--disturbed", type=float, default=0.02, help="repeat runs that lost this share to other load")
    args = parser.parse_args(arguments)
    try:
        suite = load_suite(args.data, args.cases)
    except OSError as error:
        parser.error(f"cannot read {error.filename}: {error.strerror}. docs/benchmarks.md lists the data.")
    args.out.mkdir(parents=True, exist_ok=True)
    done = {} if args.again else read_records(args.out / "runs.jsonl")
    calm = {job for job, row in done.items() if row["disturbed"] <= args.disturbed * row["seconds"]}
    groups = [
        [job for job in jobs_of(suite, system, size, args.speeds, args.work) if job not in calm]
        for system in args.systems
        for size in reversed(args.sizes)
    ]
    if groups := [jobs for jobs in groups if jobs]:
        measure(suite, groups, args.out / "runs.jsonl", args.workers)
    records = [row for job, row in read_records(args.out / "runs.jsonl").items() if job.case in suite.cases]
    print(write_results(records, args.out))


if __name__ == "__main__":
    main()
