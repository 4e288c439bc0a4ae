"""The approval node: pauses before gated calls, in the shapes of LangChain's HumanInTheLoopMiddleware."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from langchain_core.messages import ToolCall
from langgraph.types import interrupt
from pydantic import AfterValidator, BaseModel

from ..configs import UsageError
from ..configs.errors import did_you_mean
from ..plan.errors import PlanError
from ..plan.ledger import Task
from ..plan.schema import fit_arguments, parameter_name
from ..tools.catalogue import Catalogue
from .run import Run, Update

_DECISIONS = ["approve", "edit", "reject", "respond"]


class Action(BaseModel):
    name: str
    args: dict[str, Any]


class Decision(BaseModel):
    type: Literal["approve", "edit", "reject", "respond"]
    edited_action: Action | None = None
    message: str | None = None


class Response(BaseModel):
    decisions: list[Decision]


def read_gates(interrupt_on: Mapping[str, Any] | None, catalogue: Catalogue) -> dict[str, Mapping[str, Any]]:
    if not isinstance(interrupt_on, Mapping | None):
        raise UsageError("interrupt_on maps tool names to True, as in {'send_email': True}.")
    gates = {}
    for name, rule in (interrupt_on or {}).items():
        if name not in catalogue.by_name:  # A misspelt name would leave the tool ungated.
            raise UsageError(
                f"interrupt_on names '{name}', which is not a tool.{did_you_mean(name, catalogue.by_name)}"
            )
        if rule is False:
            continue
        gates[name] = rule = {"allowed_decisions": _DECISIONS} if rule is True else rule
        allowed = rule.get("allowed_decisions") if isinstance(rule, Mapping) else None
        if not allowed or not set(allowed) <= set(_DECISIONS):
            raise UsageError(f"interrupt_on['{name}'] must be True, False or have allowed_decisions from {_DECISIONS}.")
    return gates


def needs_approval(run: Run, task: Task) -> bool:
    """Asked of writes and gated tools only."""
    is_new_in_replan = task.plan > 0 and not run.ledger.first_planned(task.key)
    if run.settings.approve_writes or (run.settings.approve_replan_writes and is_new_in_replan):
        return True
    rule = run.agent.gates.get(task.tool)
    return rule is not None and ("when" not in rule or bool(rule["when"](_tool_call_request(run, task))))


async def approval(run: Run) -> Update:
    tasks = [task for task in run.ledger.tasks.values() if task.status == "pending"]
    request = {
        "action_requests": [{"name": t.tool, "args": t.args, "description": _description(run, t)} for t in tasks],
        "review_configs": [{"action_name": task.tool, "allowed_decisions": _allowed(run, task)} for task in tasks],
    }
    # As a schema, the check runs before the reply is stored: a faulty one leaves the run paused, not stuck.
    checked: Any = Annotated[Response, AfterValidator(lambda response: _check(run, tasks, response))]
    response = interrupt(request, response_schema=checked)
    run.progress.next = "task_fetching_unit"
    for task, decision in zip(tasks, response.decisions, strict=True):
        _apply(task, decision, run.session.clock())
    return run.saved() | {"ledger": json.dumps(run.ledger.entries())}


def _allowed(run: Run, task: Task) -> list[str]:
    return list(run.agent.gates.get(task.tool, {}).get("allowed_decisions", _DECISIONS))


def _description(run: Run, task: Task) -> str:
    text = run.agent.gates.get(task.tool, {}).get("description") or f"Approve this call to {task.tool}?"
    if callable(text):
        text = text(_tool_call(task), run.state, run.runtime)
    return f"{text}\nFrom another tool's output: {', '.join(task.derived)}" if task.derived else str(text)


def _check(run: Run, tasks: list[Task], response: Response) -> Response:
    if len(response.decisions) != len(tasks):
        raise ValueError(f"{len(tasks)} calls await a decision, but {len(response.decisions)} were given.")
    for task, decision in zip(tasks, response.decisions, strict=True):
        if decision.type not in _allowed(run, task):
            raise ValueError(f"'{decision.type}' is not allowed for {task.tool}. Use one of {_allowed(run, task)}.")
        if decision.type == "respond" and decision.message is None:
            raise ValueError("A 'respond' decision needs a message.")
        if decision.type == "edit":
            decision.edited_action = _fitted(decision.edited_action, run.agent.index.catalogue)
    return response


def _fitted(action: Action | None, catalogue: Catalogue) -> Action:
    if action is None:
        raise ValueError("An 'edit' decision needs an edited_action, with name and args.")
    if not (spec := catalogue.by_name.get(action.name)):
        raise ValueError(f"There is no tool '{action.name}'.{did_you_mean(action.name, catalogue.by_name)}")
    try:
        named = {parameter_name(spec, name): value for name, value in action.args.items()}
        return Action(name=action.name, args=fit_arguments(spec, named))
    except PlanError as error:
        raise ValueError(error.message) from None


def _apply(task: Task, decision: Decision, now: float) -> None:
    task.status, task.started, task.ended = "approved", now, now
    if decision.type == "edit" and (action := decision.edited_action):
        task.tool, task.args, task.edited = action.name, action.args, True
    elif decision.type == "respond":
        task.status, task.result = "ok", decision.message
    elif decision.type == "reject":
        task.status, task.error = "rejected", f"The user rejected this call. {decision.message or ''}".strip()


def _tool_call(task: Task) -> ToolCall:
    return ToolCall(name=task.tool, args=task.args, id=task.id, type="tool_call")


def _tool_call_request(run: Run, task: Task) -> Any:
    from langgraph.prebuilt.tool_node import ToolCallRequest, ToolRuntime

    graph, tool = run.runtime, run.agent.index.catalogue.by_name[task.tool].tool
    runtime = ToolRuntime[Any, Any](
        state=run.state,
        context=graph.context,
        config=run.config,
        stream_writer=graph.stream_writer,
        tool_call_id=task.id,
        store=graph.store,
    )
    return ToolCallRequest(tool_call=_tool_call(task), tool=tool, state=run.state, runtime=runtime)
