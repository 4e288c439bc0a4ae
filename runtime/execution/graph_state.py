"""The graphs' state. Only `messages`, `run` and the inputs are public.

It is stored in checkpoints, so a change here needs a new version, and a step in storage/migrations.py.
"""

import operator
from typing import Annotated, Any, NotRequired

from langchain_core.messages import AnyMessage
from langgraph.channels import EphemeralValue
from langgraph.graph import add_messages
from typing_extensions import TypedDict

from .invocation import InvocationChannel

Update = dict[str, Any]


class Input(TypedDict):
    messages: Annotated[list[AnyMessage], add_messages]
    saved_plan: NotRequired[Annotated[str | None, EphemeralValue]]  # Gone after one step, even if it is refused.
    planfold_job: NotRequired[Annotated[dict[str, Any] | None, EphemeralValue]]  # A JobInput.


class Output(TypedDict):
    messages: Annotated[list[AnyMessage], add_messages]
    run: dict[str, Any]  # The run record.


class Question(TypedDict):
    """What a tool has asked with `interrupt()`."""

    task: str
    id: str
    value: Any
    schema: dict[str, Any] | None
    is_own: bool  # Otherwise a graph that the tool called has asked it.
    answer: NotRequired[Any]


class State(Input, Output):
    progress: dict[str, Any]  # A RunState.
    spending: Annotated[dict[str, Any], lambda _, latest: latest]  # The planner and the fetching unit both write it.
    draft: dict[str, Any] | None  # Apart from `progress`, since the fetching unit runs in the planner's step.
    ledger: str  # JSON text, which every checkpointer stores exactly, whatever a tool returned.
    results: dict[str, dict[str, str]]
    questions: list[Question]
    answers: Annotated[list[Question], operator.add]
    opening: dict[str, Any] | None  # Inside LangChain's agent: a new input, until the first model step.
    approvals: dict[str, Any]  # There too: the calls that a person last approved.
    invocation: Annotated[str, InvocationChannel]
