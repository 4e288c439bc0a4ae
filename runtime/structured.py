"""`response_format`: asking for it in the way that suits the model, and reading it from a reply or a plan's answer."""

import json
import re
from contextlib import suppress
from typing import Any

from jsonschema import Draft202012Validator
from langchain.agents.middleware import ModelResponse
from langchain.agents.structured_output import (
    AutoStrategy,
    MultipleStructuredOutputsError,
    OutputToolBinding,
    ProviderStrategy,
    ProviderStrategyBinding,
    StructuredOutputError,
    StructuredOutputValidationError,
    ToolStrategy,
)
from langchain_core.messages import AIMessage, ToolCall, ToolMessage
from referencing import Registry

from ..models.langgraph_compat import has_structured_output
from ..models.streaming import Model

_FENCED = re.compile(r"\A\s*```\w*\n(.*)\n```\s*\Z", re.DOTALL)


def as_strategy(response_format: Any) -> Any:
    is_strategy = isinstance(response_format, ToolStrategy | ProviderStrategy | AutoStrategy | None)
    return response_format if is_strategy else AutoStrategy(response_format)


class Format:
    def __init__(self, response_format: Any) -> None:
        self._given = given = as_strategy(response_format)
        self._as_tools = given if isinstance(given, ToolStrategy) else ToolStrategy(given.schema)
        self._bindings = {spec.name: OutputToolBinding.from_schema_spec(spec) for spec in self._as_tools.schema_specs}

    @property
    def instruction(self) -> str:
        schemas = [spec.json_schema for spec in self._as_tools.schema_specs]
        schema = json.dumps(schemas[0] if len(schemas) == 1 else {"anyOf": schemas}, ensure_ascii=False)
        return f"Your answer is data that fits this JSON schema. In a plan, pass it to answer() as a dict.\n{schema}"

    def fit(self, text: str) -> Any:
        """What the JSON text holds, or None if that does not fit."""
        for spec, binding in zip(self._as_tools.schema_specs, self._bindings.values(), strict=True):
            with suppress(ValueError, TypeError, RecursionError):
                data = json.loads(_FENCED.sub(r"\1", text))
                is_unchecked = spec.schema_kind == "json_schema"  # By LangChain, which trusts the provider.
                if not is_unchecked or Draft202012Validator(spec.json_schema, registry=Registry()).is_valid(data):
                    return binding.parse(data)
        return None

    def by_provider(self, model: Model, tools: list[Any]) -> ProviderStrategy[Any] | None:
        """None if the schema goes to the model as a tool."""
        if isinstance(self._given, ProviderStrategy):
            return self._given
        may_choose = isinstance(self._given, AutoStrategy) and len(self._bindings) == 1
        if may_choose and (model.is_local or has_structured_output(model.chat, tools)):
            return ProviderStrategy(self._given.schema)
        return None

    @property
    def tools(self) -> list[Any]:
        return [binding.tool for binding in self._bindings.values()]

    def read(self, message: AIMessage, by_provider: ProviderStrategy[Any] | None, words: str) -> ModelResponse[Any]:
        """`words` is the reply's text if that is an answer. `by_provider` is given if the provider had the schema."""
        if calls := [call for call in message.tool_calls if call["name"] in self._bindings]:
            return self._read_calls(message, calls)
        if message.tool_calls or not words:
            return ModelResponse([message])
        if (value := self.fit(words)) is not None or not by_provider:
            return ModelResponse([message], value)
        try:
            return ModelResponse(
                [message], ProviderStrategyBinding.from_schema_spec(by_provider.schema_spec).parse(message)
            )
        except Exception as error:
            raise StructuredOutputValidationError(by_provider.schema_spec.name, error, message) from error

    def _read_calls(self, message: AIMessage, calls: list[ToolCall]) -> ModelResponse[Any]:
        value = None
        if len(calls) > 1:
            text = self._advice(MultipleStructuredOutputsError([call["name"] for call in calls], message))
        else:
            try:
                value = self._bindings[calls[0]["name"]].parse(calls[0]["args"])
                text = self._as_tools.tool_message_content or f"Returning structured response: {value}"
            except Exception as error:
                text = self._advice(StructuredOutputValidationError(calls[0]["name"], error, message))
        status = "error" if value is None else "success"
        results = [ToolMessage(text, tool_call_id=call["id"], name=call["name"], status=status) for call in calls]
        return ModelResponse([message, *results], value)

    def _advice(self, error: StructuredOutputError) -> str:
        """What the model is told so that it tries again. Raises if `handle_errors` does not cover the error."""
        handling = self._as_tools.handle_errors
        if isinstance(handling, str):
            return handling
        if callable(handling) and not isinstance(handling, type):
            return handling(error)
        if handling is True or (handling is not False and isinstance(error, handling)):
            return f"Error: {error}\n Please fix your mistakes."
        raise error
