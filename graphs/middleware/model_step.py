"""One of LangChain's model steps. It does the work of our nodes, in their order, until there is a message to return.

That message is a plan's next calls, the answer, or a reply in which the model made tool calls of its own.
"""

from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langgraph.graph import END

from ...nodes.joiner import answer_message
from ...nodes.retriever import begin, offer_tools
from ...nodes.task_fetching_unit import recover, run_plan
from ...prompts.exchanges import calls_made, calls_of_plan, marks
from ...runtime.execution.edited_results import forget_edited_results
from ...runtime.execution.graph_state import Update
from ...runtime.execution.plan_messages import keep_exchange
from ...runtime.execution.retrying import begin_retry, job_input
from ...runtime.execution.waves import Waves, abandon_plan
from ...runtime.storage.draft import Draft
from ...runtime.storage.migrations import upgraded_draft
from .. import routing
from .asking import ModelAsking
from .released_threads import take_up_released_run
from .setup import Setup
from .stand_in import ModelAsk


class ModelStep:
    def __init__(self, setup: Setup, state: Any, ask: ModelAsk) -> None:
        self._asking = ModelAsking(setup, state, ask)
        self._node = self._asking.node
        self._waves = Waves(self._node)
        self._draft: Draft | None = None

    async def reply(self) -> AIMessage:
        await self._take_up_the_run()
        steps = {
            "retriever": self._retrieve,
            "planner": self._plan,
            "task_fetching_unit": self._fetch,
            "joiner": self._join,
        }
        while not (message := await steps[self._node.run.next]()):
            pass
        self._node.step.has_replied = True
        return message

    async def update(self) -> Update:
        node = self._node
        update = node.progress_and_record() | {
            "opening": None,
            "spending": node.budgets.stored(),
            "draft": self._draft and self._draft.model_dump(),
            "ledger": await node.stored_ledger(),
            "results": node.results.stored,
        }
        update |= {"messages": list(self._waves.corrections.values())} if self._waves.corrections else {}
        return {node.agent.schema.key(key): value for key, value in update.items()}

    async def _take_up_the_run(self) -> None:
        node = self._node
        await node.catch_up_on_tools()
        opening = node.state.get("opening")
        progress = node.state.get("progress")
        if (asked := job_input(node)).retry:
            self._draft = begin_retry(node, asked)
            await node.unpack_results()
            node.run.next = "task_fetching_unit"
            return
        if opening or not progress or progress["next"] == END:
            await self._waves.close_the_last_run()
            self._draft = begin(node, opening["saved_plan"] if opening else None, may_be_empty=True)
            node.run.next = "retriever"
            return
        if node.is_from_a_release or node.run.next not in ("task_fetching_unit", "joiner"):
            self._draft = await take_up_released_run(node, await recover(node))
        else:
            await node.unpack_results()
            self._draft = Draft(**upgraded_draft(stored)) if (stored := node.state.get("draft")) else None
        is_last = await self._waves.take_results()
        # A hook that calls its handler again has turned down what it was given, and the plan would give the same.
        if self._draft and is_last and not node.step.has_replied:
            node.run.next = "task_fetching_unit"
        else:
            self._ask_anew()

    def _ask_anew(self) -> None:
        node = self._node
        run = self._node.run
        abandon_plan(node)
        self._draft = None
        run.ending.answer = run.ending.error = None
        run.ending.is_worded_by_model = False
        run.planning.may_replan = node.agent.strategy == "llmcompiler" or not run.plans
        run.next = "joiner"

    async def _retrieve(self) -> None:
        run = self._node.run
        if run.planning.origin not in ("saved", "approved"):
            await offer_tools(self._node)
        routing.after_retriever(self._node)

    async def _plan(self) -> AIMessage | None:
        draft, message = await self._asking.ask("planner", self._messages())
        if not draft:
            return await self._as_it_came(message)
        if draft.kind == "plan":
            self._run_next(draft)
        elif self._asking.lacks_format(draft):
            self._keep_words(draft)
            self._ask_anew()
        else:
            self._node.run.take_words(draft)
            routing.after_fetching(self._node)
        return None

    async def _fetch(self) -> AIMessage | None:
        node = self._node
        draft = self._draft
        assert draft
        caller, _ = await run_plan(node, draft)
        if node.run.plans[-1].is_paused:
            return await self._waves.next_wave(
                draft, caller
            )  # With none, every call was refused, and the plan is told so.
        self._waves.hide_unreached_reads()
        messages = self._waves.corrected(node.state["messages"])
        keep_exchange(node, draft, calls_of_plan(calls_made(messages), draft.id))
        self._draft = None
        routing.after_fetching(node)
        return None

    async def _join(self) -> AIMessage | None:
        node = self._node
        run = self._node.run
        if run.ending.answer is None and node.is_worth_joining:
            draft, message = await self._asking.ask("joiner", self._messages())
            if not draft:
                return await self._as_it_came(message)
            if draft.kind == "plan" and run.planning.may_replan:
                routing.after_joiner(node)
                self._run_next(draft)
                return None
            if self._asking.lacks_format(draft):
                self._keep_words(draft)
                return None
            run.take_words(draft.not_run())
            if run.wants_another_plan:
                routing.after_joiner(node)
                return None
        return self._answer()

    def _keep_words(self, draft: Draft) -> None:
        """The model is asked next to put them into the format."""
        if draft.exchange:
            self._node.run.conversation.exchanges.append(draft.exchange.model_copy(update={"reply": draft.words}))

    def _run_next(self, draft: Draft) -> None:
        self._node.emit("plan_text", plan=len(self._node.run.plans), text=draft.text)
        self._draft = draft
        self._node.run.next = "task_fetching_unit"

    def _answer(self) -> AIMessage:
        message = answer_message(self._node)
        self._node.run.conversation.exchanges = []
        self._node.run.ending.answer = ""  # Hooks may yet redact it, so it is read from the message when the run ends.
        return self._asking.in_format(message)

    async def _as_it_came(self, message: AIMessage) -> AIMessage | None:
        """LangChain deals with the model's own tool calls, and with an empty or cut reply, as it always does."""
        node = self._node
        run = self._node.run
        run.next = "joiner"
        if not await self._waves.admit_native_calls(message, self._asking.other_tools):
            return self._answer()
        if any(exchange.model_dump(exclude_defaults=True) for exchange in run.conversation.exchanges):
            message.response_metadata |= marks(run.conversation.exchanges)
        run.conversation.exchanges = []
        run.ending.answer = None if message.tool_calls else ""
        return node.signed(message)

    def _messages(self) -> list[BaseMessage]:
        messages = self._waves.corrected(self._asking.messages, is_for_prompt=True)
        forget_edited_results(self._node, messages)
        return messages
