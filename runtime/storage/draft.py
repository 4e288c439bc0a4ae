"""A model's reply, as it is stored until its plan has run."""

import time
from secrets import token_hex
from typing import Any, Literal

from pydantic import BaseModel, Field

from ...plan.errors import clip
from ...prompts.exchanges import Exchange


def new_id() -> str:
    return token_hex(8)


class Draft(BaseModel):
    """A whole reply, before its plan is checked."""

    id: str = Field(default_factory=new_id)
    kind: Literal["plan", "answer", "replan", "unclear"] = "plan"
    text: str = ""  # Of the plan.
    began: float = Field(default_factory=time.time)  # What the plan's clock starts at. Older drafts have 0.
    is_code: bool = False  # Otherwise there may be prose among its lines.
    words: str = ""  # As in a Reading.
    exchange: Exchange | None = None  # None if no model wrote it in this run.
    values: dict[str, Any] = {}  # Of a saved plan's parameters.
    cut: str | None = None  # Why it may not be whole.
    call_ids: list[str] = []  # By line, if the plan stands for native tool calls.

    documented: list[str] | None = None  # As in the prompt that it answers.

    def not_run(self) -> "Draft":
        """Where no further plan can run, a plan only says what is missing."""
        if self.kind != "plan":
            return self
        return self.model_copy(update={"kind": "replan", "words": clip(self.text.strip(), 300)})
