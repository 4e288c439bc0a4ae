"""The approval node: pauses before gated calls, in the shapes of LangChain's HumanInTheLoopMiddleware.

It also pauses for the questions that tools ask with `interrupt()`.
"""

import json
from typing import Annotated, Any, Literal

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from langchain_core.utils.json_schema import dereference_refs
from langgraph.types import interrupt
from pydantic import AfterValidator, BaseModel, WithJsonSchema
from pydantic_core import to_jsonable_python
from referencing import Registry

from ..configs import PlanfoldError
from ..configs.errors import did_you_mean
from ..plan.errors import PlanError
from ..plan.ledger import Task
from ..plan.schema import fit_arguments, parameter_name
from ..plan.values import dump_value
from ..runtime.context import NodeContext
from ..runtime.gates import Gates
from ..runtime.run_record import storable
from ..runtime.state import Question, Update
from ..runtime.tool_calls import ALREADY_DECIDED
from ..tools.catalogue import Catalogue


class Action(BaseModel):
    name: str
    args: dict[str, Any]


class Decision(BaseModel):
    type: Literal["approve", "edit", "reject", "respond"]
    edited_action: Action | None = None
    message: str | None = None


class Response(BaseModel):
    decisions: list[Decision]


async def approval(node: NodeContext) -> Update:
    gates = node.agent.gates
    tasks = [task for task in node.ledger.tasks.values() if task.status == "pending" and not node.must_review(task)]
    request = {
        "action_requests": [
            {
                "name": task.tool,
                "args": storable(json.dumps(task.args)),
                "description": gates.description(task, node.call_context),
            }
            for task in tasks
        ],
        "review_configs": [{"action_name": task.tool, "allowed_decisions": gates.allowed(task)} for task in tasks],
    }
    # As a schema, the check runs before the reply is stored: a faulty one leaves the run paused, not stuck.
    checked: Any = Annotated[Response, AfterValidator(lambda response: _check(response, tasks, gates, node.catalogue))]
    response = interrupt(request, response_schema=checked)
    if await node.step.journal.has_claims():
        raise PlanfoldError(ALREADY_DECIDED)
    for task, decision in zip(tasks, response.decisions, strict=True):
        task.decided_at = node.step.journal.checkpoint_id
        _apply(task, decision, node.budgets.clock())
    return {"ledger": await node.stored_ledger()}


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
    if len(response.decisions) != len(tasks):
        raise ValueError(f"{len(tasks)} calls await a decision, but {len(response.decisions)} were given.")
    for task, decision in zip(tasks, response.decisions, strict=True):
        if decision.type not in gates.allowed(task):
            raise ValueError(f"'{decision.type}' is not allowed for {task.tool}. Use one of {gates.allowed(task)}.")
        if decision.type == "respond" and decision.message is None:
            raise ValueError("A 'respond' decision needs a message.")
        if decision.type == "edit":
            decision.edited_action = _fitted(decision.edited_action, catalogue)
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
        task.status, task.value, task.shown = "ok", dump_value(decision.message), decision.message
    elif decision.type == "reject":
        task.status, task.error = "rejected", f"The user rejected this call. {decision.message or ''}".strip()
