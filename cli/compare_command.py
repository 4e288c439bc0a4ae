"""`planfold compare`."""

import sys
from argparse import Namespace
from pathlib import Path

from tqdm import tqdm

from ..compare import compare
from ..configs import UsageError
from ..configs.paths import data_dir
from .plain import say, show
from .setup import check_writable, open_index, prepare, read_settings

_SECONDS_BETWEEN_LINES = 30  # Where stderr is a file or a pipe.


def compare_log(args: Namespace) -> int:
    check_writable(args.report, args.results)
    _require_distinct(args)
    settings = read_settings(args)
    if not settings.tools:
        raise UsageError("Name the logged agent's tools with -t. A file of their descriptions is enough.")
    system_prompt = _read_prompt(args.system_prompt) if args.system_prompt else None
    index = open_index(settings)
    prepare(index, settings)

    interval = 0.2 if sys.stderr.isatty() else _SECONDS_BETWEEN_LINES
    with tqdm(unit=" turns", mininterval=interval, maxinterval=interval, delay=1, leave=False) as bar:

        def progress(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        try:
            comparison = compare(
                args.log,
                index,
                settings.model,
                settings=settings,
                n=args.n,
                jobs=args.jobs,
                live_reads=args.live_reads,
                system_prompt=system_prompt,
                results=args.results or _results_folder(),
                progress=progress,
            )
        except KeyboardInterrupt:
            say("\nFinished turns are kept. Run the same command to go on.")
            raise

    if args.json:
        comparison.write_json(sys.stdout)
    else:
        show(comparison)
    comparison.write_page(args.report)
    say(f"Wrote {args.report}. The results are kept in {comparison.results}.")
    return 0 if comparison.is_same else 1


def _require_distinct(args: Namespace) -> None:
    """The page is written over whatever has its name."""
    page = Path(args.report)
    if not Path(args.log).exists():
        raise UsageError(f"The log {args.log} does not exist. Name a JSON Lines file or a SQLite checkpoint file.")
    if page.exists() and page.samefile(args.log):
        raise UsageError(f"{page} is the log. Give --report another file.")
    if args.results and page.resolve() == Path(args.results).resolve():
        raise UsageError("--report and --results name the same file. Give each its own.")


def _read_prompt(file: str) -> str:
    try:
        return Path(file).read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", "it is not UTF-8")
        raise UsageError(f"Cannot read the system prompt from {file}: {cause}. Name a text file.") from None


def _results_folder() -> Path:
    folder = data_dir() / "comparisons"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot make {folder}: {error.strerror}. Name a file with --results.") from None
    return folder
