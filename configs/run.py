"""Settings for the plan's limits, the scheduler and the budgets."""

from typing import Literal

from pydantic import BaseModel, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt


class PlanSettings(BaseModel):
    strategy: Literal["llmcompiler", "rewoo"] = Field("llmcompiler", description="The command line's strategy.")
    max_replans: NonNegativeInt = Field(50, description="Most further plans in one run.")
    max_repairs: NonNegativeInt = Field(2, description="Most faulty or unclear replies in a row that are sent back.")
    max_plan_chars: PositiveInt = Field(1_000_000, description="Longest plan, in characters.")
    max_nesting: PositiveInt = Field(60, le=100, description="Deepest nesting of an expression or a value.")
    max_tasks: PositiveInt = Field(20_000, description="Most calls in one plan or row, and most rows.")
    max_value_size: PositiveInt = Field(64_000_000, description="Largest value, in bytes.")
    max_work: PositiveInt = Field(1_000_000, description="Evaluation steps in one plan, beyond those its data earns.")
    plan_cache: bool = Field(False, description="Reuse read-only plans for requests that differ only in values.")


class SchedulerSettings(BaseModel):
    max_concurrency: PositiveInt = Field(64, description="Most calls running at once in one run.")
    tool_concurrency: dict[str, PositiveInt] = Field({}, description="Most calls running at once, by tool name.")
    tool_rate: dict[str, PositiveFloat] = Field({}, description="Most calls a second, by tool or source.")
    tool_timeout: PositiveFloat | None = Field(
        None, description="Seconds after which a tool call fails. Progress restarts them."
    )
    max_tool_seconds: PositiveFloat | None = Field(None, description="Longest tool call, whatever its progress.")
    tool_retries: NonNegativeInt = Field(2, description="Retries of a read that fails.")
    retry_backoff: NonNegativeFloat = Field(0.25, description="Seconds before the first retry; doubled each time.")
    untrusted_servers: list[str] = Field(
        [], description="Patterns for MCP servers whose `readOnlyHint` is ignored, so that every call is a write."
    )
    oauth_sign_in: Literal["auto", "always", "never"] = Field(
        "auto", description="When an MCP server may open the browser for a sign-in. 'auto': only in a terminal."
    )
    approve_writes: bool = Field(False, description="Hold every call for approval, except those of declared reads.")
    second_look: bool = Field(True, description="Check the writes and URLs that may come from text in a result.")
    approve_held_calls: bool = Field(False, description="Pause for approval of a call that the second look holds.")
    approve_replan_writes: bool = Field(False, description="Strict mode: a person takes the second look's place.")
    trusted_tools: list[str] = Field([], description="Patterns for tools and sources whose results no stranger writes.")

    @property
    def takes_approvals(self) -> bool:
        return self.approve_writes or self.approve_held_calls or self.approve_replan_writes


class BudgetSettings(BaseModel):
    max_model_calls: PositiveInt | None = Field(None, description="Most model calls in one run.")
    max_tokens: PositiveInt | None = Field(None, description="Most input and output tokens in one run.")
    max_cost: PositiveFloat | None = Field(None, description="Most US dollars spent on models in one run.")
    max_tool_calls: PositiveInt | None = Field(None, description="Most tool calls in one run.")
    max_seconds: PositiveFloat | None = Field(None, description="Longest run, not counting waits for approval.")
