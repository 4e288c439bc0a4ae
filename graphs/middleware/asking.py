"""Asks the model, with the messages, tools and options that hooks have left in the request."""

from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage
from langchain_core.tools import BaseTool
from langgraph.constants import TAG_NOSTREAM

from ...models.client import Prompt
from ...models.langgraph_compat import streams_messages
from ...models.providers.schemas import MOST_TOOLS, can_bind
from ...plan.provenance.prose import Exposure
from ...prompts.situation import Situation
from ...prompts.transcript import joined
from ...runtime.execution.outside_text import has_a_providers_result, note_what_was_shown
from ...runtime.execution.replying import Asking, Replying
from ...runtime.execution.structured import Format
from ...runtime.storage.draft import Draft
from ...runtime.storage.usage import Role
from .setup import Setup
from .stand_in import ModelAsk

_FORMAT_OPTIONS = ("response_format", "strict", "tool_choice")


class ModelAsking:
    def __init__(self, setup: Setup, state: Any, ask: ModelAsk) -> None:
        request = ask.request
        # LangChain binds a response format's tools after those of the request.
        self._tools = list(ask.tools[: len(request.tools)])
        self._format_tools = list(ask.tools[len(request.tools) :])
        self._ask = ask
        self._leaves_errors = setup.leaves_model_errors
        self._was_insisting = False
        self._has_lacked_format = False
        self.messages = list(request.messages)
        agent = setup.agent_for([tool for tool in self._tools if isinstance(tool, BaseTool)])
        self.node = setup.node(state, blocking=ask.blocking, agent=agent)
        setup.require_runnable(agent)
        self.node.speakers = setup.speakers_for(ask.model)
        self.node.system = request.system_message
        self.node.model_messages = self.messages
        # A provider's tool may be run by a hook.
        named = [tool.get("function", tool).get("name") for tool in self._tools if isinstance(tool, dict)]
        self.other_tools = {*named, *setup.agent.index.catalogue.by_name}
        self.node.response_format = None if request.response_format is None else Format(request.response_format)

    async def ask(self, role: Role, messages: list[BaseMessage]) -> tuple[Draft | None, AIMessage]:
        """There is no draft if the reply has tool calls of its own, or is an answer that is empty or cut."""
        node = self.node
        note_what_was_shown(node)
        situation = self._situation(role, messages)
        self._was_insisting = is_insisting = self._insists(role, situation)
        tools = self._native_tools(situation, is_insisting=is_insisting)
        options = self._options(tools, is_insisting=is_insisting)
        callbacks = node.config.get("callbacks")
        is_quiet = TAG_NOSTREAM in [*node.config.get("tags", ()), *getattr(callbacks, "inheritable_tags", ())]

        def adapt(prompt: Prompt) -> Prompt:
            return replace(
                prompt,
                options=prompt.options | options,
                llama_options={} if is_insisting else prompt.llama_options,
                tools=tools or None,
                is_streamed=streams_messages(node.config) and not is_quiet,
                is_cached=prompt.is_cached and "cache_control" not in options,
            )

        models = replace(node.models, leaves_errors=self._leaves_errors)
        may_lack_format = bool(node.response_format) and not is_insisting
        replying = Replying(node, role, Asking(situation, models, adapt, is_quiet or may_lack_format))
        draft = await replying.task
        message = replying.message
        if has_a_providers_result(message):
            node.run.outside.exposure = Exposure.PROSE.value
        has_calls = message.tool_calls or message.invalid_tool_calls
        is_unfinished = not message.text.strip() or (draft.cut and draft.kind == "answer")
        if node.budgets.spent_on_models or not (has_calls or is_unfinished):
            return draft, message
        if draft.exchange:
            node.run.conversation.exchanges.append(draft.exchange.model_copy(update={"reply": ""}))
        return None, message

    def lacks_format(self, draft: Draft) -> bool:
        """Whether the reply is words, where the wanted format has not yet been insisted on."""
        is_lacking = draft.kind == "answer" and not (self._was_insisting or self.node.fits_the_format(draft.words))
        self._has_lacked_format |= is_lacking
        return is_lacking

    def in_format(self, answer: AIMessage) -> AIMessage:
        """As LangChain expects to find the format in a model's reply."""
        wanted = self.node.response_format
        return wanted.as_reply(answer, by_tool=bool(self._format_tools)) if wanted else answer

    def _situation(self, role: Role, messages: list[BaseMessage]) -> Situation:
        node = self.node
        system = self.node.system
        if wanted := node.response_format:
            system = SystemMessage(joined([system.content, wanted.instruction] if system else [wanted.instruction]))
        situation = node.situation(is_joining=role == "joiner")
        if len(node.catalogue) <= node.settings.max_tools:  # A hook may have added some since they were retrieved.
            situation = replace(situation, tools=list(dict.fromkeys([*situation.tools, *node.catalogue])))
        return replace(situation, messages=messages, system=system)

    def _insists(self, role: Role, situation: Situation) -> bool:
        """A provider that is held to a format cannot write a plan, so the planner is only told of it.

        So is the joiner at first, if it may need a tool that only a plan can call.
        """
        if not self.node.response_format:
            return False
        if not self.node.catalogue or self._has_lacked_format:
            return True
        offered = [spec.tool for spec in situation.tools] if situation.can_replan else []
        return role == "joiner" and len(self._bindable(offered, is_insisting=True)) == len(offered)

    def _bindable(self, tools: list[Any], *, is_insisting: bool) -> list[Any]:
        is_strict = bool(self._options(tools, is_insisting=is_insisting).get("strict"))
        return [tool for tool in tools if not isinstance(tool, BaseTool) or can_bind(tool, is_strict=is_strict)]

    def _native_tools(self, situation: Situation, *, is_insisting: bool) -> list[Any]:
        """Tools are bound only where the reply cannot be a plan, or where the provider has to know them."""
        is_deferred = any(isinstance(one, BaseTool) and (one.extras or {}).get("defer_loading") for one in self._tools)
        if self._ask.request.tool_choice not in (None, "auto", "none"):
            return [*self._tools, *self._format_tools]
        if is_deferred:
            return [*self._bindable(self._tools, is_insisting=is_insisting), *self._format_tools]
        offered = [spec.tool for spec in situation.tools] if is_insisting and situation.can_replan else []
        providers = [tool for tool in self._tools if isinstance(tool, dict)]
        room = max(0, MOST_TOOLS - len(providers) - len(self._format_tools))
        return [*self._bindable(offered, is_insisting=is_insisting)[:room], *providers, *self._format_tools]

    def _options(self, tools: list[Any], *, is_insisting: bool) -> dict[str, Any]:
        options = {name: value for name, value in self._ask.options.items() if value is not None}
        if self.node.response_format and not is_insisting:
            options = {name: value for name, value in options.items() if name not in _FORMAT_OPTIONS}
        if not tools:
            options = {name: value for name, value in options.items() if name not in ("strict", "tool_choice")}
        return options
