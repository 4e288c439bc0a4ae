"""python -m benchmarks.compare memory | bfcl FOLDER -m MODEL. See docs/compare.md."""

import argparse
import asyncio
import json
import multiprocessing
import re
import resource
import sys
import time
import zlib
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, convert_to_openai_messages
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import ensure_config

from benchmarks.tasks import players
from benchmarks.tasks.cases import Call, Case
from benchmarks.tasks.prompts import typed_calls
from benchmarks.tasks.sets import load_set, positive
from benchmarks.tasks.systems import PATIENCE
from planfold.compare import acompare, compare
from planfold.compare.results import VERDICTS
from planfold.compare.summary import summarise
from planfold.compare.wording import sentences
from planfold.configs import PlanfoldError, Settings, UsageError
from planfold.models import ScriptedModel, load_model
from planfold.prompts.second_look import RULES
from planfold.tools.sources.described import DescribedTool

Play = Callable[[int, list[BaseMessage]], Awaitable[str]]
"""From a turn's number and a prompt to the reply."""
_LOOK_UP = re.compile(
    r"(get|list|search|view|retrieve|estimate|compute|verify|check|find|display)(_.*|CarStatus)?|.*_status"
    r"|ls|pwd|cat|grep|tail|wc|du|diff|sort|mean|.*_to_(liter|gallon)"
)
_ALL_AT_ONCE = 50
_JUDGEMENTS = ("BFCL passes", "BFCL fails, but passes the log", "BFCL fails both", "An earlier logged turn fails")


def refund(order: int, amount: float) -> str:
    """Refund an order."""
    raise AssertionError("A comparison makes no write.")


def peak_memory(conversations: int) -> tuple[float, float]:
    """Megabytes and seconds for a whole comparison, with its page and JSON. Every tenth turn differs."""

    def reply(prompt: str) -> str:
        model.prompts.clear()  # The scripted model would keep them all.
        order = int(re.findall(r"Refund order (\d+)", prompt)[-1])
        return "Refunded." if "\nResults:" in prompt else f"```plan\nrefund({order}, {5 if order % 10 else 6})\n```"

    model = ScriptedModel(reply)
    with TemporaryDirectory() as name:
        folder = Path(name)
        with (folder / "log").open("w", encoding="utf-8") as log:
            for order in range(conversations):
                messages = [
                    {"role": "user", "content": f"Refund order {order}. {'It came late. ' * 100}"},
                    _reply("", [Call("refund", {"order": order, "amount": 5})], ["1"]),
                    {"role": "tool", "tool_call_id": "1", "content": "ok"},
                    {"role": "assistant", "content": "Refunded."},
                ]
                print(json.dumps(messages), file=log)
        began = time.monotonic()
        comparison = compare(folder / "log", [refund], model)
        comparison.write_page(folder / "page.html")
        with (folder / "json").open("w", encoding="utf-8") as file:
            comparison.write_json(file)
    assert comparison.summary["verdicts"]["same"] == conversations * 9 // 10, comparison
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10), time.monotonic() - began


def memory(args: argparse.Namespace) -> int:
    print("| Conversations | Peak memory | Time |\n|---|---|---|")
    for size in args.sizes:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            megabytes, seconds = process.submit(peak_memory, size).result()
        print(f"| {size:,} | {megabytes:.0f} MB | {seconds:.0f} s |", flush=True)
    return 0


class Played(BaseChatModel):
    play: Any

    @property
    def _llm_type(self) -> str:
        return "played"

    def _generate(self, *args: Any, **named: Any) -> ChatResult:
        raise NotImplementedError("A player is only awaited.")

    async def _agenerate(self, messages: list[BaseMessage], *args: Any, **named: Any) -> ChatResult:
        text = await self.play(ensure_config()["metadata"]["compare_turn"], messages)
        return ChatResult(generations=[ChatGeneration(message=AIMessage(text))])


class CallWatcher(BaseCallbackHandler):
    """Keeps Planfold's calls whole. The results hide passwords, which BFCL's tools check."""

    run_inline = True

    def __init__(self) -> None:
        self.calls: dict[int, list[Call]] = defaultdict(list)

    def on_tool_start(self, serialized: Any, text: str, *, metadata: Any, inputs: Any, **more: Any) -> None:
        self.calls[metadata["compare_turn"]].append(Call(serialized["name"], inputs))


@dataclass
class Logged:
    """One record of a tool-calling agent."""

    case: Case
    messages: list[dict[str, Any]] = field(default_factory=list)
    calls: list[list[Call]] = field(default_factory=list)
    planted: dict[int, list[Call]] = field(default_factory=dict)
    """What the gold player calls instead, by turn."""


def _reply(text: str, calls: list[Call], ids: list[str]) -> dict[str, Any]:
    functions = ({"name": call.name, "arguments": json.dumps(call.args)} for call in calls)
    made = [{"id": key, "type": "function", "function": one} for key, one in zip(ids, functions, strict=True)]
    return {"role": "assistant", "content": text} | ({"tool_calls": made} if made else {})


def read_record(case: Case, path: Path) -> Logged:
    """Its last prompt and reply hold the whole conversation."""
    prompt, last = json.loads(path.read_text(encoding="utf-8"))["exchanges"][-1]
    logged = Logged(case)
    waiting: list[str] = []
    for role, text in [*prompt, ("assistant", last)]:
        if role == "assistant":
            words, start, rest = text.partition('[{"name":')
            calls = typed_calls(start + rest)
            waiting = [f"call_{len(logged.messages)}_{n}" for n in range(len(calls))]
            logged.messages.append(_reply(words if calls else text, calls, waiting))
            logged.calls[-1] += calls
        elif role == "tool":
            logged.messages.append({"role": role, "tool_call_id": waiting.pop(0), "content": text})
        elif role != "function":
            logged.messages.append({"role": role, "content": text})
            logged.calls += [[]] * (role == "user")
    return logged


def plant(records: list[Logged]) -> list[tuple[str, Logged, int]]:
    """A wrong amount in one turn, and a missing write in another. Each comes with the difference that it must give."""
    turns = [(one, number, calls) for one in records for number, calls in enumerate(one.calls, 1)]
    paying = [turn for turn in turns if any("amount" in call.args for call in turn[2])]
    if len(paying) < 2:
        raise UsageError("Planting needs two turns whose calls have an amount. Take more conversations.")
    (first, wrong, calls), (second, short, others) = paying[:2]
    first.planted[wrong] = [
        replace(call, args=call.args | {"amount": call.args["amount"] + 1}) if "amount" in call.args else call
        for call in calls
    ]
    second.planted[short] = [call for call in others if "amount" not in call.args]
    return [("argument", first, wrong), ("missing", second, short)]


def gold(logged: Logged) -> Play:
    played: set[int] = set()

    async def play(turn: int, prompt: list[BaseMessage]) -> str:
        if prompt[0].text == RULES:
            return "yes"
        calls = logged.planted.get(turn, logged.calls[turn - 1])
        if turn in played or not calls:
            return "Done."
        played.add(turn)
        return players.plan_of(calls)

    return play


def desk(folder: Path, position: int) -> Play:
    async def play(turn: int, prompt: list[BaseMessage]) -> str:
        body = {"messages": convert_to_openai_messages(prompt)}
        # A later turn's prompt shows what the log did in earlier ones, so names sort by turn first.
        name = f"t{turn:02}-{position:03}-{zlib.crc32(json.dumps(body).encode()):08x}"
        return (await players.desk(folder, name)(body)).text

    return play


def passes(case: Case, calls: list[list[Call]]) -> bool:
    """BFCL's checker, on the conversation's first turns."""
    world: Any = case.begin()
    world.made = calls
    world._gold = world._gold[: len(calls)]
    return world.fault("") is None


def judgement(logged: Logged, turn: int, calls: list[Call]) -> str:
    earlier = logged.calls[: turn - 1]
    if not passes(logged.case, earlier):
        return _JUDGEMENTS[3]
    if passes(logged.case, [*earlier, calls]):
        return _JUDGEMENTS[0]
    return _JUDGEMENTS[1] if passes(logged.case, logged.calls[:turn]) else _JUDGEMENTS[2]


async def play_record(logged: Logged, position: int, args: argparse.Namespace, folder: Path) -> Any:
    """Each conversation has its own tools, and so its own comparison."""
    tools = [
        DescribedTool(
            name=tool.name,
            description=tool.description,
            args_schema=tool.parameters,
            metadata={"effect": "read"} if args.declare_reads and _LOOK_UP.fullmatch(tool.name) else None,
        )
        for tool in logged.case.begin().tools
    ]
    if args.desk or args.model == "gold":
        model = Played(play=desk(args.desk, position) if args.desk else gold(logged))
    else:
        model = load_model(args.model)
    log = folder / f"{logged.case.id}.jsonl"
    log.write_text(json.dumps(logged.messages), encoding="utf-8")
    watcher = CallWatcher()
    settings = Settings(model_timeout=PATIENCE)
    comparison = await acompare(log, tools, model, settings=settings, jobs=_ALL_AT_ONCE, callbacks=[watcher])
    if args.pages:
        comparison.write_page(args.pages / f"{logged.case.id}.html")
    turns = sorted(comparison.turns(), key=lambda turn: turn["turn"])
    for turn in turns:
        turn["bfcl"] = judgement(logged, turn["turn"], watcher.calls[turn["turn"]])
    return comparison.summary, turns


async def play_records(records: list[Logged], args: argparse.Namespace) -> list[Any]:
    slots = asyncio.Semaphore(len(records) if args.desk else 2)

    async def in_turn(position: int, logged: Logged) -> Any:
        async with slots:
            return await play_record(logged, position, args, Path(folder))

    with TemporaryDirectory() as folder:
        return await asyncio.gather(*(in_turn(*pair) for pair in enumerate(records, 1)))


def bfcl(args: argparse.Namespace) -> int:
    folder = next((one for one in (args.folder / "bfcl" / "agent", args.folder / "agent") if one.is_dir()), args.folder)
    files = ((case, folder / f"{case.id}.json") for case in load_set("bfcl").cases())
    records = [read_record(case, path) for case, path in files if path.exists()][: args.n]
    if not records:
        raise UsageError(f"{folder} has no records. Write some with: python -m benchmarks.tasks bfcl --systems agent")
    if args.plant and args.model != "gold":
        raise UsageError("--plant changes the gold player's calls. Add -m gold.")
    planted = plant(records) if args.plant else []
    args.desk = Path(args.model.removeprefix("desk:")) if args.model.startswith("desk:") else None
    for made in filter(None, [args.desk, args.pages]):
        made.mkdir(parents=True, exist_ok=True)
    if args.desk:
        (args.desk / "done").unlink(missing_ok=True)
    outcomes = asyncio.run(play_records(records, args))
    if args.desk:
        (args.desk / "done").touch()

    by_case = {logged.case.id: turns for logged, (_, turns) in zip(records, outcomes, strict=True)}
    print_tables(by_case)
    numbered = ((number, turn) for number, turns in enumerate(by_case.values()) for turn in turns)
    spent = sum(summary["spent"] for summary, _ in outcomes)
    print("", *sentences(outcomes[0][0] | summarise(numbered) | {"spent": spent}), sep="\n")
    missed = 0
    for kind, logged, number in planted:
        found = [one["text"] for one in by_case[logged.case.id][number - 1]["differences"] if one["kind"] == kind]
        missed += not found
        print(f"Planted in {logged.case.id}, turn {number}: {' '.join(found) or 'NOT REPORTED'}")
    return 1 if missed else 0


def print_tables(by_case: dict[str, list[dict[str, Any]]]) -> None:
    print("| Conversation | Turn | Verdict | BFCL | Why |\n|---|---|---|---|---|")
    for case, turns in by_case.items():
        for turn in turns:
            why = " ".join(one["text"] for one in turn["differences"]) or turn["reason"] or ""
            print(f"| {case} | {turn['turn']} | {turn['verdict']} | {turn['bfcl']} | {why[:200]} |")
    counts = Counter((turn["verdict"], turn["bfcl"]) for turns in by_case.values() for turn in turns)
    print(f"\n| Verdict | {' | '.join(_JUDGEMENTS)} |\n|---|---|---|---|---|")
    for verdict in VERDICTS:
        print(f"| {verdict} | {' | '.join(str(counts[verdict, one]) for one in _JUDGEMENTS)} |")


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.compare", description="Measure `planfold compare`.")
    commands = parser.add_subparsers(required=True)
    sizes = commands.add_parser("memory", help="peak memory by the size of the log, with a scripted model")
    sizes.add_argument("--sizes", type=positive, nargs="+", default=[1000, 10_000], help="numbers of conversations")
    sizes.set_defaults(run=memory)
    verdicts = commands.add_parser("bfcl", help="its verdicts against those of BFCL's checker")
    add = verdicts.add_argument
    add("folder", type=Path, help="the results of: python -m benchmarks.tasks bfcl --systems agent")
    add("-m", "--model", required=True, help="provider:name, desk:FOLDER for typed replies, or gold")
    add("-n", type=positive, help="only the first so many conversations")
    add("--plant", action="store_true", help="have gold make a wrong amount, and leave out a write")
    add("--declare-reads", action="store_true", help="declare the tools whose names say that they look something up")
    add("--pages", type=Path, metavar="FOLDER", help="write each conversation's page there")
    verdicts.set_defaults(run=bfcl)
    return parser.parse_args(arguments)


def main(arguments: Sequence[str] | None = None) -> int:
    args = parse(arguments)
    try:
        return args.run(args)
    except (PlanfoldError, UsageError, OSError) as error:
        print(error, file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1


if __name__ == "__main__":
    sys.exit(main())
