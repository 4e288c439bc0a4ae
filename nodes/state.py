"""The graphs' state. Only `messages`, `run` and `saved_plan` are public."""

from typing import Annotated, Any, NotRequired

from langchain_core.messages import AnyMessage
from langgraph.channels import EphemeralValue
from langgraph.graph import add_messages
from typing_extensions import TypedDict

from .session import SessionChannel


class Input(TypedDict):
    messages: Annotated[list[AnyMessage], add_messages]
    saved_plan: NotRequired[Annotated[str | None, EphemeralValue]]  # Gone after one step, even if it is refused.


class Output(TypedDict):
    messages: Annotated[list[AnyMessage], add_messages]
    run: dict[str, Any]


class State(Input, Output):
    progress: dict[str, Any]
    draft: dict[str, Any] | None  # The planner's only write, since the fetching unit runs in the same step.
    ledger: str  # JSON text, which every checkpointer stores exactly, whatever a tool returned.
    results: dict[str, dict[str, str]]
    session: Annotated[str, SessionChannel]
