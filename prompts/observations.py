"""What a plan did and got, written for a model: within a budget, and with tools' text marked as data."""

import ast
import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..configs.links import LOCATION
from ..configs.secrets import Redactor
from ..models.tokens import BYTES_PER_TOKEN
from ..plan.errors import clip
from ..plan.interpret.builtins import quote
from ..plan.interpret.footprint import footprint
from ..plan.interpret.links import unfinished
from ..plan.ledger import Task
from ..plan.schedule.report import Finding, Origin, PlanReport
from ..plan.schedule.scheduler import Outcome, StepRun
from ..plan.storing import load_value
from ..plan.values import JsonText, as_data, from_tool, to_text
from .excerpt import excerpt, shares, size

RESULTS = "Results:"
_TEXT_NOTE = "Gave a str, not parsed JSON: "
_JSON_TEXT = re.compile(r"\s*(?:[{\[]|(?:-?\d+(?:\.\d+)?|true|false|null)\s*$)")
_ASKED_PART = 0.85  # Of the window.
_UNREAD_PART = 0.25
_SHORT = 300  # Bytes. A result this short is shown even if the plan did not ask for it.
_CALL = re.compile(r"^(\w+ = )(\w+)\(.+\)$")
_OPENS_A_PLAN = re.compile(r"(?i)(```|~~~|<|\[)(?=\s*plan\b|tool_calls?[>\]]|function[=_])")
_USED_SHARE = 12  # A result that a later step has already used gets at most this fraction of the budget.
_MOST_LOCATIONS = 20
_MOST_REMARKS = 20
_ATTACHED = ("image", "image_url", "file", "document", "audio", "video")
_NO_VALUE: Any = object()


@dataclass
class _Item:
    heading: str
    value: Any = _NO_VALUE
    is_asked: bool = False  # By print(), by join(), or by a call that stands alone.
    is_unread: bool = False  # Whether no other step names it, in a plan that leaves the answer to the model.
    is_used: bool = False
    remark: str = ""


def findings(outcome: Outcome, request: str, tokens: int, window: int) -> list[Finding]:
    """Each step with its result or its failure. What the plan did not ask to see shares `tokens`."""
    redact = Redactor()
    window *= BYTES_PER_TOKEN
    items = _within(_items(outcome), window // 4)
    for item in items:
        item.value = _decoded(item.value)
    found = []
    for item, limit in zip(items, _limits(items, tokens * BYTES_PER_TOKEN, window), strict=True):
        text = None if item.value is _NO_VALUE else to_text(excerpt(item.value, max(limit, 40), request, redact))
        found.append(Finding(heading=redact(item.heading), text=text, remark=redact(item.remark)))
    if tools := _giving_json_text(outcome):
        found.append(Finding(heading=_TEXT_NOTE + ", ".join(tools)))
    return found


def _giving_json_text(outcome: Outcome) -> list[str]:
    """Written out, such a text looks like the data that it holds. But `in`, `len` and `==` treat it as text."""
    tools: dict[str, None] = {}
    for run in outcome.steps:
        names = {site.tool.name: site.tool.plan_name for site in run.step.sites.values()}
        for task in run.tasks:
            name = names.get(task.tool, task.tool)
            if name in tools or task.status != "ok":
                continue
            if isinstance(task.shown, str) and _JSON_TEXT.match(task.shown) and isinstance(load_value(task.value), str):
                tools[name] = None
    return list(tools)


def _limits(items: list[_Item], budget: int, window: int) -> list[int]:
    """The bytes that each item's value gets."""
    sizes = [0 if item.value is _NO_VALUE else size(item.value, window) for item in items]
    asked = [n for n, item in enumerate(items) if item.is_asked or sizes[n] <= _SHORT]
    # A result that nothing reads is there only for the model, unless it is so large that the planner cannot have known.
    unread = [n for n, item in enumerate(items) if item.is_unread and not item.is_asked and sizes[n] > _SHORT]
    room = window * _ASKED_PART - sum(size(item.heading + item.remark) for item in items)
    if sum(sizes[n] for n in unread) <= min(window * _UNREAD_PART, room - sum(sizes[n] for n in asked)):
        asked += unread
    if sum(sizes[n] for n in asked) > room:
        room = min(room, window // 2)  # It must be cut anyway, so leave room for the plan that looks closer.
    limits = dict(zip(asked, shares([sizes[n] for n in asked], int(room)), strict=True))
    others = [n for n in range(len(items)) if n not in limits]
    wanted = [min(sizes[n], budget // _USED_SHARE) if items[n].is_used else sizes[n] for n in others]
    limits |= zip(others, shares(wanted, budget), strict=True)
    return [limits[n] for n in range(len(items))]


def marked(value: Any) -> str:
    """As data, and such that a model which quotes it does not open a plan."""
    return _OPENS_A_PLAN.sub(r"\1\\", quote(value))


def observation(plan: PlanReport) -> str:
    """What the model is told after a plan."""
    lines = [RESULTS]
    callers = Counter(_CALL.sub(r"\2", one.heading) for one in plan.findings)
    for one in plan.findings:
        # The plan is just above, so a call's arguments are repeated only to tell it from another.
        is_plain = callers[_CALL.sub(r"\2", one.heading)] == 1
        heading = clip(_CALL.sub(r"\1\2(…)", one.heading) if is_plain else one.heading, 160)
        shown = heading if one.text is None else f"{heading} -> {marked(one.text)}"
        lines += filter(None, [shown, _OPENS_A_PLAN.sub(r"\1\\", one.remark)])
    if plan.errors:
        lines += ["The plan is faulty, so it made no write:", *plan.errors]
    return "\n".join(lines + ["none"] * (len(lines) == 1 and not plan.asked_for))


def evidence(plans: Sequence[PlanReport], request: str, tokens: int) -> str:
    found = [finding for plan in plans[:-1] for finding in plan.findings if finding.text is not None]
    # A small model's plans do not look into values, and it would repeat the note in its answer.
    found += [one for plan in plans[-1:] for one in plan.findings if not one.heading.startswith(_TEXT_NOTE)]
    lines = []
    for finding, text in zip(found, _fitted(found, request, tokens), strict=True):
        lines += filter(None, [finding.heading, text is not None and quote(text), finding.remark])
    if plans and plans[-1].errors:
        lines.append(f"The plan was faulty, so its remaining steps and its writes were not run: {plans[-1].errors[0]}")
    return "\n".join(lines)


def feedback(plans: Sequence[PlanReport], origin: Origin, reason: str, request: str, tokens: int) -> str:
    """What the planner is told for a further plan. A repair sees the shapes of results, not the results."""
    if not plans:
        return ""
    if origin == "replan":
        return f"Done so far:\n{evidence(plans, request, tokens)}\nMissing: {reason}\nPlan only what is left."
    failed = [step for step in plans[-1].steps if step.status == "error" and not step.repairable]
    return Redactor()(
        f"Your last plan:\n{clip(plans[-1].text.strip(), tokens * 2)}\nIts faults:\n{quote(reason)}\n"
        + "".join(f"{step.name} failed: {quote(step.error)}\n" for step in failed[:5])
        + "Write the whole plan again, corrected. Calls that have finished are not made again."
    )


def results_as_text(plans: Sequence[PlanReport], tokens: int = 500) -> str:
    """For a person, when no model is there to word them."""
    found = [finding for plan in plans for finding in plan.findings if finding.text is not None]
    return "\n".join(f"{one.heading}: {text}" for one, text in zip(found, _fitted(found, "", tokens), strict=True))


def _fitted(found: list[Finding], request: str, tokens: int) -> list[str | None]:
    given = shares([size(finding.text or "") for finding in found], tokens * BYTES_PER_TOKEN * 11 // 10)
    return [one.text and excerpt(one.text, max(share, 40), request) for one, share in zip(found, given, strict=True)]


def _items(outcome: Outcome) -> list[_Item]:
    steps, ending, variables = outcome.steps, outcome.output.ending, outcome.variables
    owners = {name: run for run in steps for name in run.step.binds}
    used = {name for run in steps if run.status == "ok" and run.step.kind == "value" for name in run.step.reads}
    last = next((run for run in steps if ending and run.step.name == ending.step), None)
    parts = ast.unparse(last.step.node) if last else ""
    named = {name for name in last.step.reads if name in owners} if last and _joins_names(last, owners) else set()
    is_focused = bool(ending and ending.kind == "join" and ending.value) or any(run.printed for run in steps)
    is_answered = bool(ending and ending.kind == "answer")
    readers = Counter(name for run in steps for name in run.step.reads)
    items: list[_Item] = []
    shown: set[str] = set()  # The names whose values stand whole in `items`.
    made = [task for run in steps for task in run.tasks]
    for run in steps:
        heading, own = _heading(run), [name for name in run.step.binds if owners[name] is run and name in variables]
        if run.status != "ok":
            done = [task for task in run.tasks if task.status == "ok"]
            if run.error or run.tasks:
                remark = " ".join([_failure(run), *_links(done, made)])
                items.append(_Item(heading, _calls(done) or _NO_VALUE, remark=remark))
        elif run.step.kind == "value":
            item = _Item(heading, _value(run, own, variables, named), remark=_remark(run, made))
            item.is_used = bool(run.step.binds) and used.issuperset(own) and named.isdisjoint(own)
            is_read = any(readers[name] > (name in run.step.reads) for name in own)
            item.is_unread = not (is_read or is_answered)
            item.is_asked = not named.isdisjoint(own) or (item.is_unread and isinstance(run.step.node, ast.Expr))
            is_wanted = not named.isdisjoint(own) or (run.tasks and not item.is_used and not run.printed)
            is_short = bool(run.tasks) and item.value is not _NO_VALUE and size(item.value, _SHORT) <= _SHORT
            item.value = item.value if is_wanted or is_short or not is_focused else _NO_VALUE
            items += [item] * (item.value is not _NO_VALUE or bool(item.remark))
            if is_short and run.step.is_assignment:
                shown.update(own)
        elif run.tasks and run.step.kind == "answer":  # If the answer is withheld, the model must see why.
            done = [task for task in run.tasks if task.status == "ok"]
            items.append(_Item(heading, _calls(done) or _NO_VALUE, remark=_remark(run, made)))
        if run.printed and not _only_repeats(run, shown):
            items.append(_Item(f"Printed at line {run.step.line}", run.printed.removesuffix("\n"), is_asked=True))
    if last and ending and ending.value not in (None, []) and not named and ending.kind != "answer":
        is_one = ending.kind == "join" and len(ending.value) == 1
        items.append(
            _Item(
                clip(parts, 200) if last.step.kind != "value" else ending.kind,
                ending.value[0] if is_one else ending.value,
                is_asked=True,
            )
        )
    return items


def _only_repeats(run: StepRun, shown: set[str]) -> bool:
    match run.step.node:
        case ast.Expr(value=ast.Call(func=ast.Name(id="print"), args=parts, keywords=[])):
            return all(isinstance(part, ast.Name) and part.id in shown for part in parts)
    return False


def _decoded(value: Any, depth: int = 3) -> Any:
    """Tools' JSON texts as data, or inside a list they would be encoded twice. A file's base64 is no text to read."""
    if type(value) is dict and value.get("type") in _ATTACHED and (payloads := _payloads(value)):
        return value | dict.fromkeys(payloads, "[attachment]")
    if type(value) is JsonText:
        return as_data(value) if depth < 3 and _reads_exactly(value) else value
    if depth and type(value) in (list, tuple) and len(value) <= 1000:
        return [_decoded(item, depth - 1) for item in value]
    if depth and type(value) is dict and len(value) <= 1000:
        return {key: _decoded(item, depth - 1) for key, item in value.items()}
    return value


def _reads_exactly(text: JsonText) -> bool:
    """Parsing may round a number, drop its last zeros, or lose a key that stands twice."""
    data = as_data(text)
    written = "".join(text.split())
    forms = (json.dumps(data, ensure_ascii=is_ascii, default=str) for is_ascii in (True, False))
    return any("".join(form.split()) == written for form in forms) or repr(data) == text


def _payloads(block: dict[Any, Any]) -> list[str]:
    """The fields that hold a content block's data, in LangChain's form and in those of providers."""
    if block.keys() & {"mime_type", "source_type"}:
        return [key for key in ("base64", "data") if key in block]
    inner = {key: block[key] for key in ("source", "image_url", "file") if isinstance(block.get(key), dict)}
    return [key for key, part in inner.items() if any("base64" in str(field)[:100] for field in part.values())]


def _joins_names(run: StepRun, owners: dict[str, StepRun]) -> bool:
    match run.step.node:
        case ast.Expr(value=ast.Call(args=parts, keywords=[])) if run.step.kind == "join":
            return all(isinstance(part, ast.Name) and part.id in owners for part in parts)
    return False


def _heading(run: StepRun) -> str:
    first, has_more, _ = run.step.source.partition("\n")
    return clip(first, 400) + " …" * bool(has_more)


def _value(run: StepRun, own: list[str], variables: dict[str, Any], named: set[str]) -> Any:
    """`named` are the variables that the plan's join() asks for."""
    node = run.step.node
    is_call = isinstance(node, ast.Expr) and named.isdisjoint(own)
    if run.printed and is_call:
        return _NO_VALUE
    if run.step.is_assignment:
        return variables[own[0]] if own else run.value if run.tasks and run.is_data else _NO_VALUE
    if is_call and run.value is not None and run.is_data:
        return run.value
    loops = footprint([part.target for part in ast.walk(node) if isinstance(part, ast.For)], {}).assigns
    changed = footprint([node], {})
    # A loop's own variables hold only its last turn.
    kept = [n for n in own if not loops or n in run.step.reads or (n not in loops and n not in changed.assigns)]
    values = {name: variables[name] for name in own if name in kept or name in named}
    calls = _calls([task for task in run.tasks if task.status == "ok" and (task.is_write or not values)])
    held = [value for value in values.values() if size(value, _SHORT) <= _SHORT][:20]
    calls = [call for call in calls if call["result"] not in held] if len(calls) <= len(held) else calls
    if isinstance(node, ast.Assign) and values:
        return values
    return values | ({"calls": calls} if calls else {}) or _NO_VALUE


def _calls(tasks: list[Task]) -> list[dict[str, Any]]:
    return [{"tool": task.tool, "args": task.args, "result": from_tool(load_value(task.value))} for task in tasks]


def _remark(run: StepRun, made: list[Task]) -> str:
    """What the step's value does not tell."""
    edited = [task for task in run.tasks if task.edited]
    remarks = [f"The user changed a call to {task.tool} with {clip(to_text(task.args))}." for task in edited[:5]]
    failed = [task for task in run.tasks if task.status == "error" or task.is_error_shaped]
    if failed and (len(run.tasks) > 1 or failed[0].status == "error" or not run.step.is_assignment):
        first = quote(clip(f"{to_text(failed[0].args)}: {failed[0].error or to_text(failed[0].shown)}", 400))
        remarks.append(f"{len(failed)} of its {len(run.tasks)} calls gave an error, first {failed[0].tool} {first}")
    told = dict.fromkeys(f"{task.tool} {quote(remark)}" for task in run.tasks for remark in task.remarks)
    return " ".join([*run.notes, *remarks, *list(told)[:_MOST_REMARKS], *_links(run.tasks, made)])


def _links(tasks: list[Task], made: list[Task]) -> list[str]:
    """What only the headers of their replies tell."""
    remarks = []
    if places := [task.links[LOCATION] for task in tasks if LOCATION in task.links]:
        more = f" and {len(places) - _MOST_LOCATIONS} more" * (len(places) > _MOST_LOCATIONS)
        remarks.append(f"Location: {quote(' '.join(clip(url, 500) for url in places[:_MOST_LOCATIONS]))}{more}")
    if paged := unfinished(tasks, made):
        remarks.append(
            f"{paged[0].tool} has further pages, the next at {quote(clip(paged[0].links['next'], 500))}. "
            "paginate(lambda _: call) gets them all."
        )
    return remarks


def _failure(run: StepRun) -> str:
    counts = Counter(task.status for task in run.tasks)
    tally = f" (calls: {', '.join(f'{n} {status}' for status, n in counts.items())})" if len(run.tasks) > 1 else ""
    if not run.error:
        return f"Skipped, because an earlier step did not finish{tally}."
    return f"Line {run.step.line} failed{tally}: {quote(clip(run.error.message, 4000))}"


def _within(items: list[_Item], limit: int) -> list[_Item]:
    """The last items whose headings fit."""
    for count, item in enumerate(reversed(items)):
        if (limit := limit - size(item.heading + item.remark) - 20) < 0 and count:
            return [_Item(f"[… {len(items) - count:,} earlier steps left out]"), *items[-count:]]
    return items
