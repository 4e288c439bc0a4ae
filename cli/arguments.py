"""The commands and their options."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable


def make_parser() -> ArgumentParser:
    parser = ArgumentParser(
        "planfold",
        description="Retrieves the few tools that fit a request, plans every call at once, and runs them in parallel.",
        epilog='Try: planfold run "What is 17% of 240, and 5 miles in km?"',
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, handler: str, summary: str, *groups: Callable[[ArgumentParser], None]) -> ArgumentParser:
        made = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        made.set_defaults(handler=handler)
        for add_options in groups:
            add_options(made)
        return made

    run = command("run", "run_commands:run", "answer a request", _sources, _model, _running, _json)
    run.add_argument("request", metavar="REQUEST", help="what you want; - reads it from standard input")
    _job(run)
    run.add_argument("--save", metavar="FILE", help="write the plan that worked, for `planfold exec`")

    plan = command("plan", "plan_commands:plan", "write a plan, but call no tool", _sources, _model, _json)
    plan.add_argument("request", metavar="REQUEST", help="what you want; - reads it from standard input")

    command("check", "plan_commands:check", "check a plan file, with no model", _plan_file, _sources, _json)
    command("exec", "run_commands:execute", "run a plan file", _plan_file, _sources, _model, _running, _json, _job)

    tools = command("tools", "tool_commands:tools", "list the tools, or rank them for a query", _sources, _model, _json)
    tools.add_argument("query", metavar="QUERY", nargs="?")
    tools.add_argument("-k", type=_positive, metavar="N", help="how many to rank (default: 12; 5 for --eval)")
    tools.add_argument("--eval", metavar="FILE", help='score the ranking on lines of {"query": ..., "tools": [...]}')

    index = command("index", "index_command:index", "have a model write example requests, and index them", _sources)
    _model(index)
    index.add_argument("--no-examples", action="store_true", help="only embed the tools; no model is used")
    write = "write the missing prompts for OpenAI's or Bedrock's batch service, and print the commands that submit them"
    index.add_argument("--write-batch", metavar="FOLDER", help=write)
    read = "store the replies in a batch's result files, or in a folder of them; no model is used"
    index.add_argument("--read-batch", metavar="PATH", nargs="+", action="extend", help=read)

    chat = command("chat", "chat:chat", "hold a conversation", _sources, _model, _running)
    chat.add_argument("--continue", dest="id", metavar="ID", help="go on from a stored run or conversation")

    resume = command("resume", "run_commands:resume", "continue a paused or stopped run", _sources, _model, _running)
    _json(resume)
    rows = "read the rows' decisions from this CSV file, and write their outcomes back; a missing file is written"
    resume.add_argument("--rows", metavar="FILE", help=rows)
    resume.add_argument("id", metavar="ID", nargs="?", help="default: the latest run that is paused or stopped")
    resume.add_argument("--approve", action="store_true", help="approve the calls that are waiting, and no later ones")
    resume.add_argument("--reject", action="store_true", help="reject the calls that are waiting")
    answer = "answer a tool's question, as text or as json:VALUE; repeatable, in the order shown"
    resume.add_argument("--answer", action="append", default=[], metavar="TEXT", help=answer)

    retry = command("retry", "run_commands:retry", "make a job's failed rows again", _sources, _model, _running, _json)
    _rows(retry)
    retry.add_argument("id", metavar="ID", nargs="?", help="default: the latest run that can be retried")
    row = "also make this row, which was rejected or has an unknown outcome; repeatable"
    retry.add_argument("--row", action="append", default=[], metavar="KEY", help=row)

    runs = command("runs", "history_commands:runs", "list or delete stored runs", _json)
    runs.add_argument("--delete", metavar="ID", nargs="+", help="delete these runs, or 'all'")

    report = command("report", "history_commands:report", "write a stored run as one HTML page")
    report.add_argument("id", metavar="ID", nargs="?", help="a run's id, or a file from --json (default: the latest)")
    report.add_argument("-o", "--report", metavar="FILE", default="run.html", help="default: run.html")

    summary = "play logged conversations through Planfold, and make no write"
    command("compare", "compare_command:compare_log", summary, _comparing, _sources, _model, _json)

    serve = command("serve", "serve:serve", "offer the tools to any MCP client, as two tools", _sources)
    serve.add_argument("--http", action="store_true", help="serve streamable HTTP, not stdio")
    serve.add_argument("--host", default="127.0.0.1", help="any but loopback needs PLANFOLD_TOKEN (default: 127.0.0.1)")
    serve.add_argument("--port", type=_port, default=8765, help="default: 8765")
    serve.add_argument(
        "--public-host", action="append", default=[], metavar="NAME", help="a name that a proxy passes on as the Host"
    )
    serve.add_argument("--allow-writes", action="store_true", help="let plans call tools that change things")
    return parser


def _sources(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("tools and settings").add_argument
    source = "a document, folder, .db or .py file, MCP config, OpenAPI document or URL, 'builtin' or 'wikipedia'"
    add("-t", "--tools", action="append", metavar="SOURCE", help=f"{source}; repeatable")
    add("--include", dest="include_tools", action="append", metavar="PATTERN", help="load only tools that match")
    add("--exclude", dest="exclude_tools", action="append", metavar="PATTERN", help="leave out tools that match")
    add("--read-only", action="store_const", const=True, help="load only tools declared as reads")
    add("--skip-failed-sources", action="store_const", const=True, help="go on without a server that fails to start")
    add("--retrieval", choices=("hybrid", "reinvoke", "dense"), help="how tools are ranked (default: hybrid)")
    add("--index", dest="index_path", metavar="FOLDER", help="where the tool index is kept (default: the cache)")
    add("--config", metavar="FILE", help="a TOML file of settings (default: planfold.toml)")
    add("-s", "--setting", action="append", type=_pair, default=[], metavar="NAME=VALUE", help="any other setting")


def _model(parser: ArgumentParser) -> None:
    parser.add_argument("-m", "--model", help="'local' (the default), 'local:<GGUF file or hub repo>', 'provider:name'")
    option = "an option of the model, such as temperature=0; repeatable"
    parser.add_argument("-o", "--option", action="append", type=_pair, metavar="NAME=VALUE", help=option)
    parser.add_argument("--strategy", choices=("llmcompiler", "rewoo"), help="default: llmcompiler")


def _running(parser: ArgumentParser) -> None:
    parser.add_argument("-y", "--yes", action="store_true", help="do not ask before writes")
    parser.add_argument("--report", metavar="FILE", help="also write the run as one HTML page")


def _comparing(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("log", metavar="LOG", help="JSON Lines of LangChain or OpenAI messages, or a LangGraph SQLite checkpoint file")
    add("-n", type=_positive, metavar="N", help="only the first N conversations")
    add("--jobs", type=_positive, default=4, metavar="N", help="turns at once (default: 4)")
    add("--live-reads", action="store_true", help="make the declared reads that the log lacks")
    add("--max-cost", metavar="DOLLARS", help="start no turn once the whole comparison has cost this much")
    add("--system-prompt", metavar="FILE", help="for conversations that are logged without one")
    add("--report", metavar="FILE", default="compare.html", help="the HTML page (default: compare.html)")
    add("--results", metavar="FILE", help="where finished turns are kept (default: the data folder)")


def _rows(parser: ArgumentParser) -> None:
    parser.add_argument("--rows", metavar="FILE", help="write a job's rows to a CSV file, to approve or to keep")
    parser.add_argument("--limit", type=_positive, metavar="N", help="try only the first N rows, and estimate the rest")


def _job(parser: ArgumentParser) -> None:
    _rows(parser)
    parser.add_argument("--job", type=_name, metavar="NAME", help="pass over the rows that this job has done before")


def _json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def _plan_file(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE")
    parser.add_argument("--set", action="append", type=_pair, default=[], metavar="NAME=VALUE", help="set a parameter")


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (equals and name.strip()):
        raise ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return name.strip(), value


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _name(text: str) -> str:
    if not text.strip() or len(text) > 200:
        raise ArgumentTypeError("a job's name has 1 to 200 characters")
    return text


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)
