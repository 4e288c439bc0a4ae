"""A model call that middleware may change, and whose reply is acted on only once it is whole."""

from dataclasses import dataclass, replace
from typing import Any

from langchain.agents.middleware import ModelResponse
from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, ToolMessage
from langchain_core.runnables import ensure_config
from langchain_core.tools import BaseTool
from langgraph.constants import TAG_NOSTREAM

from ..configs import UsageError
from ..models.langgraph_compat import streams_messages
from ..models.streaming import Prompt
from ..prompts.situation import Situation
from ..prompts.transcript import joined
from ..tools.catalogue import Catalogue
from ..tools.functions import as_tool
from .budgets import Role
from .context import NodeContext
from .edited_results import forget_edited_results
from .invocation import Draft
from .model_calls import ModelCaller, Speaker, speaker_for
from .replying import Asking, Replying
from .wrapped_model import Request, Response, ask_through_wrappers


@dataclass(frozen=True)
class WholeReply:
    messages: list[BaseMessage]  # The reply, with the results of any calls that need no tool.
    draft: Draft
    structured: Any
    is_the_models: bool  # As it was sent, whatever middleware it passed.
    is_unformatted: bool  # Words, where a format is wanted but was not yet insisted on.


class WholeReplying:
    def __init__(self, node: NodeContext) -> None:
        self._node = node
        self._role: Role = "joiner" if node.run.is_joining else "planner"
        self._attempts: list[tuple[Any, Draft, bool]] = []

    async def reply(self) -> WholeReply:
        node = self._node
        node.run.readers = list(node.hooks.likely_readers)
        response = await ask_through_wrappers(node, self._role, self._ask)
        message = next((one for one in reversed(response.result) if isinstance(one, AIMessage)), AIMessage(""))
        for said, draft, is_unformatted in reversed(self._attempts):
            if said == _said(message):
                return WholeReply(response.result, draft, response.structured_response, True, is_unformatted)
        text = "" if message.tool_calls else str(message.text)
        draft = await Replying(node, self._role, Asking(node.situation(), node.models, is_quiet=True, given=text)).task
        if self._attempts and draft.exchange and (sent := self._attempts[-1][1]).exchange:
            draft.exchange, draft.cut = sent.exchange.model_copy(update={"reply": draft.exchange.reply}), sent.cut
        was_answer = bool(self._attempts) and self._attempts[-1][1].kind == "answer"
        if not text.strip() or (was_answer and not (draft.kind == "plan" and draft.is_code)):
            draft.kind = "answer"  # However it has been reworded, only a plan's fence makes it a plan.
        return WholeReply(response.result, draft, response.structured_response, False, False)

    async def _ask(self, request: Request) -> Response:
        node, run, config = self._node, self._node.run, ensure_config()
        if unwanted := node.invocation.unwanted:
            node.invocation.unwanted = None
            return unwanted
        forget_edited_results(node, request.messages)
        speaker, catalogue = self._speaker(request.model), self._catalogue(request.tools)
        node.use_format(request.response_format)
        situation, wanted = self._situation(request, catalogue), node.response_format
        is_insisting = bool(wanted) and (run.is_joining or not catalogue)
        by_provider = wanted and wanted.by_provider(speaker.model, request.tools)
        tools, options = self._native_tools(request, situation, is_insisting=is_insisting), dict(request.model_settings)
        if wanted and by_provider and is_insisting:
            options = by_provider.to_model_kwargs() | options
            options |= {"strict": True} if tools and speaker.model.parses_strictly else {}
        elif wanted and not by_provider:
            tools += wanted.tools
            options |= {"tool_choice": "any"} if is_insisting else {}
        if tools and request.tool_choice is not None:
            options.setdefault("tool_choice", request.tool_choice)
        is_quiet = TAG_NOSTREAM in [*config.get("tags", ()), *getattr(config.get("callbacks"), "inheritable_tags", ())]
        is_streamed = streams_messages(config) and not is_quiet

        def adapt(prompt: Prompt) -> Prompt:
            prompt = replace(prompt, options=prompt.options | options, tools=tools or None, is_streamed=is_streamed)
            grammar = {} if is_insisting else prompt.llama_options
            return replace(prompt, llama_options=grammar, is_cached=prompt.is_cached and "cache_control" not in options)

        leaves_errors, journal = bool(node.hooks.model_wrappers), node.step.journal
        models = ModelCaller(
            {self._role: speaker}, node.settings, node.budgets, journal, config, node.blocking, leaves_errors
        )
        replying = Replying(
            node, self._role, Asking(situation, models, adapt, is_quiet or bool(wanted and not is_insisting))
        )
        node.invocation.answer_stream, draft = replying.stream, await replying.task
        message = replying.message
        message.name = node.agent.name or message.name
        words = draft.words if draft.kind == "answer" else ""
        response = (
            wanted.read(message, by_provider if is_insisting else None, words) if wanted else ModelResponse([message])
        )
        is_unformatted = bool(wanted and words) and not is_insisting and response.structured_response is None
        self._attempts.append((_said(message), draft, is_unformatted))
        response.result += self._refusals(message, catalogue)
        return response

    def _speaker(self, chat: Any) -> Speaker:
        own = self._node.agent.speakers[self._role]
        return own if chat is own.model.chat else speaker_for(chat, self._node.settings)

    def _catalogue(self, given: list[Any]) -> Catalogue:
        """The tools that middleware has left or added. The plan is checked against these, so it can call no other."""
        node, tools = self._node, [tool for tool in given if not isinstance(tool, dict)]
        whole, run = node.catalogue, node.run
        if len(tools) == len(whole) and all(tool is spec.tool for tool, spec in zip(tools, whole, strict=True)):
            node.callable_tools, run.allowed, run.added = whole, None, {}
            return whole
        catalogue = Catalogue({tool.name: tool for tool in map(as_tool, tools)}.values(), whole)
        added = [spec for spec in catalogue if spec.name not in whole.by_name]
        if added and not node.hooks.tool_wrappers:
            raise UsageError(
                f"Middleware added tools that the agent cannot run. Unknown tools: {[spec.name for spec in added]}. "
                "Pass them in create_agent(tools=...) too, or run them in a wrap_tool_call hook."
            )
        run.allowed = list(catalogue.by_name)
        run.added = {
            s.name: {"description": s.description, "args_schema": s.parameters, "metadata": {"effect": s.effect}}
            for s in added
        }
        node.callable_tools = catalogue
        return catalogue

    def _situation(self, request: Request, catalogue: Catalogue) -> Situation:
        node, system = self._node, request.system_message
        if wanted := node.response_format:
            system = SystemMessage(joined([system.content, wanted.instruction] if system else [wanted.instruction]))
        names = catalogue.by_name if len(catalogue) <= node.settings.max_tools else [*node.run.offered, *node.run.added]
        tools = [
            catalogue.by_name[name] for name in dict.fromkeys([*node.run.offered, *names]) if name in catalogue.by_name
        ]
        situation = node.situation(is_joining=node.run.is_joining)
        is_narrowed = catalogue is not node.catalogue
        tools = tools if is_narrowed else situation.tools
        return replace(situation, messages=request.messages, system=system, catalogue=catalogue, tools=tools)

    def _native_tools(self, request: Request, situation: Situation, *, is_insisting: bool) -> list[Any]:
        """Tools are bound only where the reply cannot be a plan, or where the provider has to know them."""
        is_deferred = any(
            isinstance(one, BaseTool) and (one.extras or {}).get("defer_loading") for one in request.tools
        )
        if is_deferred or request.tool_choice not in (None, "auto", "none"):
            return list(request.tools)
        offered = [spec.tool for spec in situation.tools] if is_insisting and situation.can_replan else []
        return [*offered, *(tool for tool in request.tools if isinstance(tool, dict))]

    def _refusals(self, message: AIMessage, allowed: Catalogue) -> list[ToolMessage]:
        """A provider cannot hold a model to tools that were not bound, so a hidden tool is refused here."""
        hidden = self._node.catalogue.by_name.keys() - allowed.by_name.keys() if message.tool_calls else ()
        return [
            ToolMessage(f"Error: {c['name']} is not available.", tool_call_id=c["id"], name=c["name"], status="error")
            for c in message.tool_calls
            if c["name"] in hidden
        ]


def _said(message: AIMessage) -> Any:
    return str(message.text), repr(message.tool_calls)
