"""Settings for choosing the tools that the planner sees."""

from typing import Literal

from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt


class RetrievalSettings(BaseModel):
    retrieval: Literal["hybrid", "reinvoke", "dense"] = Field("hybrid", description="How tools are ranked.")
    intents: Literal["auto", "on", "off"] = Field("auto", description="When a model extracts the request's intents.")
    embeddings: str = Field(
        "default", description="The embedder: 'default', 'multilingual', a hub repo, a folder or 'provider:name'."
    )
    catalogue_tokens: NonNegativeInt = Field(4000, description="A catalogue up to this size is shown whole.")
    index_tokens: NonNegativeInt = Field(2000, description="A larger one's names are listed, up to this size.")
    max_tools: PositiveInt = Field(60, description="Most tools retrieved for one plan, whole or by name.")
    tool_tokens: PositiveInt = Field(2000, description="Token budget for the offered tools' signatures.")
    pinned_tools: list[str] = Field([], description="Tools that are always offered.")
    index_path: str | None = Field(None, description="The folder where the tool index is stored.")
    examples_per_tool: PositiveInt = Field(10, le=100, description="Example requests that a model writes for a tool.")
    example_concurrency: PositiveInt = Field(8, description="Most model calls at once while examples are written.")
    learn_examples: bool = Field(False, description="Keep successful requests as examples for the tools they used.")

    @property
    def plain_count(self) -> int:
        """How many tools to take from a ranking that is not cut by chance."""
        return self.max_tools if "max_tools" in self.model_fields_set else 12
