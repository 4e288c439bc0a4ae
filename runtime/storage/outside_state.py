"""What is stored of outside text: how much the model has seen, and what second looks and the user have decided."""

from typing import Any

from pydantic import BaseModel

from ...plan.ledger import call_key
from ...plan.provenance.prose import Exposure


class HeldCall(BaseModel):
    name: str
    args: dict[str, Any]
    exact: str = ""
    """Those of the arguments that JSON cannot hold."""

    @property
    def key(self) -> str:
        return call_key(self.name, self.args)


class OutsideState(BaseModel):
    exposure: int = Exposure.NONE.value
    """It passes from each run of a thread to the next, so a summary does not clear it."""
    users_messages: list[str] = []
    """The ids of the human and system messages that came as input. Summaries and tools add others."""
    other_messages: list[str] = []
    """The ids of those others, for the thread's later runs."""
    allowed: dict[str, dict[str, list[str]]] = {}
    """For each call site that a second look has passed, the kinds of origin that it saw for each argument."""
    allowed_calls: list[str] = []
    """As the second looks of this run saw them."""
    refused_tools: list[str] = []
    """No second look is asked twice in a run about one of these, or a model could try until it got a yes."""
    asked: list[HeldCall] = []
    """The calls that the answer before this request asked the user about."""
