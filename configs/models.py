"""Settings for the models, and for how much they are shown."""

from typing import Any, Literal

from pydantic import BaseModel, Field, NonNegativeInt, PositiveFloat, PositiveInt


class ModelSettings(BaseModel):
    model: str = Field("local", description="The model for the command line and Studio.")
    joiner_model: str | None = Field(None, description="Another model for the joiner.")
    llm_model: str | None = Field(None, description="Another model for `llm()` steps, second looks and intents.")
    model_options: dict[str, Any] = Field(
        {}, repr=False, description="Arguments for the models that are given by name, such as `temperature`."
    )
    model_size: Literal["auto", "small", "capable"] = Field(
        "auto", description="Small models get fewer tools, examples and simple plans. 'auto': only `local` ones do."
    )
    model_timeout: PositiveFloat = Field(120, description="Seconds of silence after which a model call is tried again.")
    model_retries: NonNegativeInt = Field(3, description="Retries of a model call after a 429, a 5xx or a stall.")
    local_context: PositiveInt = Field(4096, description="Context window of the local model, in tokens.")
    evidence_tokens: PositiveInt = Field(4000, description="Token budget for results that a plan did not ask to see.")
    history_tokens: PositiveInt | None = Field(
        None, description="Token budget for earlier turns, apart from the user's words. Unset, the model's window."
    )
