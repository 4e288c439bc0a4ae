"""Settings for choosing the tools that the planner sees."""

from typing import Literal

from pydantic import BaseModel, Field, PositiveInt


class RetrievalSettings(BaseModel):
    retrieval: Literal["hybrid", "reinvoke", "dense"] = Field("hybrid", description="How tools are ranked.")
    intents: Literal["auto", "on", "off"] = Field("auto", description="When a model extracts the request's intents.")
    max_tools: PositiveInt = Field(12, description="Most tools offered to the planner.")
    tool_tokens: PositiveInt = Field(2000, description="Token budget for the offered tools' signatures.")
    pinned_tools: list[str] = Field([], description="Tools that are always offered.")
    index_path: str | None = Field(None, description="Where the tool index is stored.")
    learn_examples: bool = Field(False, description="Keep successful requests as examples for the tools they used.")
