"""`response_format`: telling the planner of it, and giving a plan's answer to LangChain in its shape."""

import json
import re
from contextlib import suppress
from typing import Any

from jsonschema import Draft202012Validator
from langchain.agents.structured_output import AutoStrategy, OutputToolBinding, ProviderStrategy, ToolStrategy
from langchain_core.messages import AIMessage, ToolCall
from referencing import Registry

from ..storage.draft import new_id

_FENCED = re.compile(r"\A\s*```\w*\n(.*)\n```\s*\Z", re.DOTALL)


class Format:
    def __init__(self, given: Any) -> None:
        schema = given.schema if isinstance(given, ProviderStrategy | AutoStrategy) else given
        self._specs = (given if isinstance(given, ToolStrategy) else ToolStrategy(schema)).schema_specs

    @property
    def instruction(self) -> str:
        schemas = [spec.json_schema for spec in self._specs]
        schema = json.dumps(schemas[0] if len(schemas) == 1 else {"anyOf": schemas}, ensure_ascii=False)
        return f"Your answer is data that fits this JSON schema. In a plan, pass it to answer() as a dict.\n{schema}"

    def fits(self, text: str) -> bool:
        return self._as_call(text) is not None

    def as_reply(self, answer: AIMessage, *, by_tool: bool) -> AIMessage:
        """An answer that does not fit is left as it is."""
        if not (call := self._as_call(str(answer.text))):
            return answer
        if by_tool:
            return answer.model_copy(update={"tool_calls": [call]})
        is_fenced = bool(_FENCED.match(answer.text))
        return answer.model_copy(update={"content": json.dumps(call["args"])}) if is_fenced else answer

    def _as_call(self, text: str) -> ToolCall | None:
        for spec in self._specs:
            with suppress(ValueError, TypeError, RecursionError):
                data = json.loads(_FENCED.sub(r"\1", text))
                OutputToolBinding.from_schema_spec(spec).parse(data)
                is_unchecked = spec.schema_kind == "json_schema"  # By LangChain, which trusts the provider.
                if not is_unchecked or Draft202012Validator(spec.json_schema, registry=Registry()).is_valid(data):
                    return ToolCall(name=spec.name, args=data, id=f"call_{new_id()}", type="tool_call")
        return None
