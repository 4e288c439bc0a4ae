"""The approval node: pauses before gated calls, in the shapes of LangChain's HumanInTheLoopMiddleware.

It also pauses for the questions that tools ask with `interrupt()`.
"""

import json
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from langchain_core.utils.json_schema import dereference_refs
from langgraph.types import interrupt
from pydantic import AfterValidator, BaseModel, BeforeValidator, StrictBool, WithJsonSchema
from pydantic_core import to_jsonable_python
from referencing import Registry

from ..configs import PlanfoldError
from ..configs.errors import did_you_mean
from ..plan.errors import PlanError
from ..plan.ledger import Task
from ..plan.schema import fit_arguments, parameter_name
from ..plan.storing import dump_value
from ..runtime.execution.context import NodeContext
from ..runtime.execution.gates import Gates
from ..runtime.execution.graph_state import Question, Update
from ..runtime.execution.tool_calls import ALREADY_DECIDED
from ..runtime.storage.shown import storable
from ..tools.core.catalogue import Catalogue

REJECTED = "The user rejected this call."


class Action(BaseModel):
    name: str
    args: dict[str, Any]


class Decision(BaseModel):
    type: Literal["approve", "edit", "reject", "respond"]
    edited_action: Action | None = None
    message: str | None = None


class Response(BaseModel):
    decisions: list[Decision] | None = None
    """One for each call."""
    rows: dict[Annotated[str, BeforeValidator(str)], StrictBool] | None = None
    """Or, by key, whether each row is approved. The calls of all other rows go on waiting."""


async def approval(node: NodeContext) -> Update:
    tasks = [task for task in node.ledger.tasks.values() if task.status == "pending"]
    decisions = ask_for_decisions(node, tasks)
    if await node.step.journal.has_claims(node.run.first_checkpoint):
        raise PlanfoldError(ALREADY_DECIDED)
    for task, decision in zip(tasks, decisions, strict=True):
        if decision:
            task.decided_at = node.step.journal.checkpoint_id
            _apply(task, decision, node.budgets.clock())
    return {"ledger": await node.stored_ledger()}


def ask_for_decisions(node: NodeContext, tasks: list[Task]) -> Sequence[Decision | None]:
    """Pauses the graph, until there is one decision for each call, or for some rows."""
    gates = node.agent.gates
    request: dict[str, Any] = {
        "action_requests": [
            {
                "name": task.tool,
                "args": storable(json.dumps(task.args)),
                "description": gates.description(task, node.call_context),
            }
            for task in tasks
        ],
        "review_configs": [{"action_name": task.tool, "allowed_decisions": _allowed(task, gates)} for task in tasks],
    }
    if any(task.row is not None for task in tasks):
        request["rows"] = [task.row for task in tasks]
    # As a schema, the check runs before the reply is stored: a faulty one leaves the run paused, not stuck.
    checked: Any = Annotated[Response, AfterValidator(lambda response: _check(response, tasks, gates, node.catalogue))]
    return _decisions(interrupt(request, response_schema=checked), tasks)


def _allowed(task: Task, gates: Gates) -> list[str]:
    return ["approve", "reject"] if task.gaps else gates.allowed(task.tool)


def _decisions(response: Response, tasks: list[Task]) -> Sequence[Decision | None]:
    if response.decisions is not None:
        return response.decisions
    decided = {True: Decision(type="approve"), False: Decision(type="reject")}
    rows = response.rows or {}
    return [decided[rows[task.row]] if task.row in rows else None for task in tasks]


def ask_question(question: Question) -> Question:
    """Ask again what a tool has asked. An answer that its schema refuses leaves the run paused."""
    if not (schema := question["schema"]):
        return {**question, "answer": interrupt(question["value"])}

    def check(answer: Any) -> Any:
        errors = Draft202012Validator(schema, registry=Registry()).iter_errors(to_jsonable_python(answer, fallback=str))
        if error := best_match(errors):
            raise ValueError(error.message)
        return answer

    whole = {
        key: part for key, part in dereference_refs(schema).items() if key != "$defs"
    }  # Pydantic knows only its own.
    checked: Any = Annotated[Any, AfterValidator(check), WithJsonSchema(whole)]
    return {**question, "answer": interrupt(question["value"], response_schema=checked)}


def _check(response: Response, tasks: list[Task], gates: Gates, catalogue: Catalogue) -> Response:
    if (response.decisions is None) == (response.rows is None):
        raise ValueError("Give either `decisions`, one for each call, or `rows`, with True or False by key.")
    if unknown := (response.rows or {}).keys() - {task.row for task in tasks}:
        raise ValueError(f"No row with the key '{min(unknown)}' awaits a decision.")
    decisions = _decisions(response, tasks)
    if len(decisions) != len(tasks):
        raise ValueError(f"{len(tasks)} calls await a decision, but {len(decisions)} were given.")
    for task, decision in zip(tasks, decisions, strict=True):
        if not decision:
            continue
        allowed = _allowed(task, gates)
        if decision.type not in allowed:
            raise ValueError(f"'{decision.type}' is not allowed for {task.tool}. Use one of {allowed}.")
        if decision.type == "respond" and decision.message is None:
            raise ValueError("A 'respond' decision needs a message.")
        if decision.type == "edit":
            decision.edited_action = _fitted(decision.edited_action, task, catalogue)
            _check_new_tool(decision.edited_action.name, task, gates)
    return response


def _check_new_tool(name: str, task: Task, gates: Gates) -> None:
    """A person who turns a call into one of another tool has both chosen its arguments and approved it."""
    allowed = gates.allowed(name)
    if name != task.tool and "edit" not in allowed:
        raise ValueError(f"This call cannot be edited into a call of {name}, whose rule allows only {allowed}.")


def _fitted(action: Action | None, task: Task, catalogue: Catalogue) -> Action:
    if action is None:
        raise ValueError("An 'edit' decision needs an edited_action, with name and args.")
    if not (spec := catalogue.by_name.get(action.name)):
        if action.name == task.tool:  # Only LangChain knows the tool, and it checks the arguments.
            return action
        raise ValueError(f"There is no tool '{action.name}'.{did_you_mean(action.name, catalogue.by_name)}")
    try:
        named = {parameter_name(spec, name): value for name, value in action.args.items()}
        return Action(name=action.name, args=fit_arguments(spec, named))
    except PlanError as error:
        raise ValueError(error.message) from None


def _apply(task: Task, decision: Decision, now: float) -> None:
    task.status = "approved"
    task.started = now
    task.ended = now
    if decision.type == "edit" and (action := decision.edited_action):
        task.tool = action.name
        task.args = action.args
        task.edited = True
    elif decision.type == "respond":
        task.status = "ok"
        task.value = dump_value(decision.message)
        task.shown = decision.message
    elif decision.type == "reject":
        task.status = "rejected"
        task.error = f"{REJECTED} {decision.message or ''}".strip()
