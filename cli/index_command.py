"""`planfold index`."""

import shlex
from argparse import Namespace
from pathlib import Path

from ..configs import UsageError
from ..configs.secrets import Redactor
from ..retrieval import ToolIndex
from ..retrieval.batch_input import write_batch
from ..retrieval.batch_results import read_results
from ..retrieval.batch_services import service_for
from .batch_steps import batch_steps
from .plain import counted, one_line, say, show
from .setup import open_index, read_settings

_CAUSES_SHOWN = 5


def index(args: Namespace) -> int:
    settings = read_settings(args)
    if args.write_batch is not None:
        if args.no_examples:
            raise UsageError("Give --write-batch or --no-examples, not both.")
        service_for(settings.model)  # Before any server is started for its tools.
    asks_now = not (args.no_examples or args.read_batch or args.write_batch is not None)
    if asks_now:
        say(f"Example requests are written by {settings.model}. Stop at any time: finished tools are kept.")
    built = open_index(settings, settings.model if asks_now else None)
    if args.read_batch:
        _read(built, args)
    if args.write_batch is not None:
        _write(built, args)
        return 0
    built.build()
    with_examples = len(built.catalogue) - len(built._without_examples())
    where = built.settings.index_path
    show(f"Indexed {counted(len(built.catalogue), 'tool')}, {with_examples:,} with example requests, in {where}.")
    return 0


def _write(built: ToolIndex, args: Namespace) -> None:
    folder = Path(args.write_batch).expanduser().absolute()
    batch = write_batch(folder, built._documents, built._examples, built.settings)
    if not batch.files:
        say("Every tool has its example requests, so no batch was written. `planfold index` embeds them.")
        return
    files = counted(len(batch.files), "file")
    say(f"Wrote {counted(batch.lines, 'line')} for {counted(batch.tools, 'tool')}, as {files} in {folder}.")
    if batch.options_left_out:
        say(f"A batch does not carry these model options: {', '.join(batch.options_left_out)}.")
    if batch.written_before:
        say("The same batch was there already. If its job is still running, a second one is paid for too.")
    read_back = ["planfold", "index", *_same_tools(args), "--read-batch", str(folder)]
    show(f"{batch_steps(batch)}\n{Redactor()(shlex.join(read_back))}")


def _same_tools(args: Namespace) -> list[str]:
    """The typed options that choose the tools and the index."""
    values = {
        "--tools": args.tools or [],
        "--include": args.include_tools or [],
        "--exclude": args.exclude_tools or [],
        "--retrieval": [args.retrieval],
        "--index": [args.index_path],
        "--config": [args.config],
        "--setting": [f"{name}={text}" for name, text in args.setting if name.replace("-", "_") != "model_options"],
    }
    flags = ["--read-only"] * bool(args.read_only) + ["--skip-failed-sources"] * bool(args.skip_failed_sources)
    return [f"{flag}={value}" for flag, given in values.items() for value in given if value] + flags


def _read(built: ToolIndex, args: Namespace) -> None:
    reading = read_results([Path(path).expanduser() for path in args.read_batch], built._documents, built._examples)
    say(f"Stored {counted(reading.requests, 'example request')} from {counted(reading.replies, 'line')}.")
    notes = {
        "Read before, and skipped": reading.repeated,
        "Cut short by the model, and kept up to the last whole request": reading.cut,
        "For tools that have changed or are not loaded, and kept in case they return": reading.for_other_tools,
        "Not from a Planfold batch, and skipped": reading.foreign,
    }
    causes = reading.failures.most_common()
    for cause, count in causes[:_CAUSES_SHOWN]:
        say(f"Failed, {counted(count, 'line')}: {one_line(Redactor()(cause), 300)}")
    notes["Failed for other causes"] = sum(count for _, count in causes[_CAUSES_SHOWN:])
    for note, count in notes.items():
        if count:
            say(f"{note}: {counted(count, 'line')}.")
    for file, numbers in reading.unreadable.items():
        where = f"{counted(len(numbers), 'line')} of {file}, starting at line {numbers[0]}"
        say(f"Not whole UTF-8 JSON: {where}. Download the file again and read it, before you write another batch.")
    wanted = built.settings.examples_per_tool
    if short := sum(built._examples.asked_for(row) < wanted for row in range(len(built.catalogue))):
        say(
            f"Still short of requests: {counted(short, 'tool')}. --write-batch, or `planfold index`, asks for the rest."
        )
