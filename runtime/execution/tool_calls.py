"""What the scheduler needs from the graph: making tool calls, gating them, counting them and recording them."""

from functools import cached_property, partial
from typing import Any

from langchain_core.messages import AIMessage, ToolCall
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import ToolException
from langgraph.errors import ParentCommand
from langgraph.types import Command
from pydantic import ValidationError

from ...configs import PlanfoldError
from ...configs.links import links_in, remarks_in, server_text_in
from ...configs.secrets import Redactor
from ...plan.errors import NotMadeError, ParkedError
from ...plan.exact_arguments import arguments_of
from ...plan.ledger import Task
from ...plan.provenance.prose import holds_prose
from ...plan.rows import Rows
from ...plan.schedule.runner import Hold
from ...plan.schedule.slots import Slots
from ...plan.storing import dump_value, load_value
from ...plan.syntax import Tool
from ...plan.values import as_data, from_tool, is_error_shaped
from ...prompts.attachments import attachments_in, content_attachments
from ...prompts.excerpt import size
from ...tools.core.calling import CallContext, ToolOutput, describe_invalid, run_tool, sees_the_state
from ...tools.core.errors import ToolError, too_many_requests
from ...tools.core.results import BlockText
from ...tools.core.spec import ToolSpec
from ...tools.core.threads import in_thread
from ..storage.draft import Draft
from ..storage.shown import shown
from .budgets import BudgetSpentError
from .call_log import CallLog
from .context import NodeContext
from .invocation import PlanBegins
from .job_memory import JobMemory
from .job_rows import RowEvents
from .llm_step import ask_llm
from .outside_text import gave_outside_text
from .questions import Questions
from .second_look import SecondLook
from .tool_commands import ToolCommands, adds_messages

_LARGE = 20_000
ALREADY_DECIDED = (
    "These calls have already been decided, so this decision was not used. Read the thread's latest state."
)
# A fault of the code or of its arguments fails again however often it is tried.
_LASTING = (ToolException, ValidationError, ValueError, TypeError, LookupError, AttributeError, ArithmeticError)


class ToolCaller:
    def __init__(self, node: NodeContext) -> None:
        self.log = CallLog(node)
        self.commands = ToolCommands(node)
        self.questions = Questions(node.state.get("questions") or [], node.state.get("answers") or [])
        self.has_ended = False  # With the result of a tool that sets `return_direct`.
        self._node = node
        self._memory = JobMemory(node)
        self._row_events = RowEvents(node)
        self._second_look = SecondLook(node)
        self._unclaimed: dict[str, Any] = {}  # Results that no plan holds yet.
        self._made = node.ledger.tool_calls_made()

    def begin(self, plan: PlanBegins | Draft) -> None:
        self.log.begin(plan)
        own = (task for task in self._node.ledger.tasks.values() if task.plan == len(self._node.run.plans))
        self.has_ended = not self.log.is_native and any(map(self._node.ends_the_run, own))

    @cached_property
    def _system_prompt(self) -> str | None:
        return self._node.situation().system_prompt

    @property
    def slots(self) -> Slots:
        return self._node.slots

    def clock(self) -> float:
        return self._node.budgets.clock()

    def counts_as_write(self, tool: Tool) -> bool:
        return self._node.agent.gates.counts_as_write(tool)

    def may_hold(self, tool: Tool, *, may_be_steered: bool) -> bool:
        agent = self._node.agent
        is_checked = agent.settings.second_look or agent.gates.is_strict
        if is_checked and (may_be_steered or self._node.run.outside.exposure):
            return True
        return not agent.works_in_waves and agent.gates.may_hold(tool)

    def may_preview(self, tool: Tool) -> bool:
        agent = self._node.agent
        return not agent.works_in_waves and agent.gates.asks_about_every_call(tool.name, self._node.call_context)

    def hold(self, task: Task) -> Hold:
        if self._node.run.planning.origin == "approved":  # Its plan has only the JSON of the arguments.
            task.exact = next((call.exact for call in self._node.run.outside.asked if call.key == task.key), "")
        return self._second_look.hold(task)

    async def look_at(self, tasks: list[Task]) -> None:
        await self._second_look.look_at(tasks)

    def gave_outside_text(self, task: Task) -> bool:
        return gave_outside_text(self._node, task)

    def hands_over(self, task: Task) -> bool:
        return self._node.agent.works_in_waves and not task.is_llm

    def has_questions(self) -> bool:
        return bool(self.questions.open)

    async def earlier_results(self, name: str) -> dict[str, tuple[Any, int, list[str]]]:
        return await self._node.results.load(name, self._node.large_values)

    async def refusal(self, task: Task) -> str | None:
        if self.has_ended or self.commands.leaves_the_graph:
            return "Skipped, because an earlier call ended the run."
        if task.is_llm:
            return None
        if taken := await self._memory.refusal(task):
            task.review = "refused"
            return taken
        if (limit := self._node.settings.max_tool_calls) and self._made >= limit:
            return str(self._node.budgets.hit("max_tool_calls"))
        self._made += 1
        return None

    def changed(self, task: Task) -> None:
        self._node.emit_task(task)
        self.log.stream(task)

    def rows_changed(self, rows: Rows, *, is_last: bool) -> None:
        self._row_events.send(rows, is_last=is_last)

    async def record(self, task: Task) -> None:
        journal = self._node.step.journal
        await journal.record("task", await self._node.stored_task(task))
        if task.status != "running" or not task.decided_at:
            return
        if not await journal.claim(task.preview or task.id, task.decided_at, self._node.run.first_checkpoint):
            raise PlanfoldError(ALREADY_DECIDED)

    async def call(self, task: Task) -> None:
        result = await self._result(task)
        is_large = size(result, _LARGE) > _LARGE
        await in_thread(self._keep, task, result) if is_large else self._keep(task, result)

    def _keep(self, task: Task, result: Any) -> None:
        node = self._node
        task.value = dump_value(result)
        task.is_error_shaped = is_error_shaped(result)
        task.holds_prose = task.holds_prose or task.is_llm or holds_prose(result, task.args)
        task.shown = shown(result, node.redact)
        if not task.is_llm and (spec := node.catalogue.by_name.get(task.tool)):
            self.has_ended |= spec.tool.return_direct and not (self.log.is_native or task.goes_back_to_the_model)
        if '"$"' not in task.value:  # Plain JSON data, which loading would give just so.
            self._unclaimed[task.id] = result

    def copy_of_result(self, task: Task) -> Any:
        value = self._unclaimed.pop(task.id) if task.id in self._unclaimed else load_value(task.value)
        spec = self._node.catalogue.by_name.get(task.tool) if type(value) is str and value else None
        may_be_a_list = spec and getattr(spec.tool, "may_list_in_text", False)
        return BlockText(value) if may_be_a_list and type(as_data(from_tool(value))) is str else value

    async def _result(self, task: Task) -> Any:
        node = self._node
        if task.is_llm:
            return await self._llm(task.args["prompt"], task.args.get("type", "str"))
        try:
            with node.counting_model_calls():
                return await self.questions.call(task.id, node.config, partial(self._value, task))
        except ParkedError:
            raise
        except Exception as error:
            raise as_tool_error(error, node.redact, node.catalogue.by_name.get(task.tool)) from error

    async def _llm(self, prompt: str, kind: Any) -> Any:
        try:
            return await ask_llm(self._node.models, prompt, kind, self._system_prompt)
        except BudgetSpentError as cause:
            raise NotMadeError(str(cause)) from None

    async def _value(self, task: Task, config: RunnableConfig) -> Any:
        node = self._node
        call_id = self.log.call_id(task)
        state = self.commands.state
        if not (spec := node.catalogue.by_name.get(task.tool)):
            raise ToolError(f"{task.tool} is no longer one of the agent's tools.")
        if (sees_the_state(spec) or spec.updates_state) and not self.log.is_announced(task):
            # Tools look for the message that holds their call.
            call = ToolCall(name=task.tool, args=task.args, id=call_id, type="tool_call")
            earlier = self.log.so_far() if spec.updates_state else []
            own = AIMessage("", tool_calls=[call], name=node.agent.name)
            state = state | {"messages": [*state["messages"], *earlier, own]}
        config["metadata"] = config.get("metadata", {}) | {"lc_tool_call_id": call_id}
        context = CallContext(config, state, node.runtime, node.agent.tools)
        try:
            output = await run_tool(spec, arguments_of(task), context, call_id)
        except ParentCommand as raised:  # From an agent that the tool called, and so meant for this graph.
            output = ToolOutput(Command(update=raised.args[0].update))
        message, commands = output.parts(call_id)
        task.goes_back_to_the_model = output.goes_to("model")
        if commands:
            self.commands.add(task, commands)
        if message and (spec.tool.return_direct or message.artifact is not None or content_attachments(message)):
            self.log.outputs[task.id] = message
        if adds_messages(commands) or attachments_in(message):
            task.holds_prose = True
        result = output.result(task.tool, message)
        note_artifact(task, result.artifact, node.redact)
        return result.value


def note_artifact(task: Task, artifact: Any, redact: Redactor) -> None:
    """What came beside the result: its links, its remarks, and whether the server also wrote a text."""
    task.links = links_in(artifact)
    task.remarks = [redact(remark) for remark in remarks_in(artifact)]
    task.has_more_to_say = bool(server_text_in(artifact))


def as_tool_error(error: Exception, redact: Redactor, spec: ToolSpec | None = None) -> ToolError:
    """A tool's exception, without secrets, and with what it says of trying again."""
    text = str(error) if isinstance(error, ToolException) else f"{type(error).__name__}: {error}"
    if isinstance(error, ValidationError) and spec:
        text = f"ValidationError: {describe_invalid(error, spec)}"
    refusal = too_many_requests(error)
    return ToolError(
        redact.error(text),
        retryable=getattr(error, "retryable", not isinstance(error, _LASTING)),
        retry_after=getattr(refusal or error, "retry_after", None),
        is_rate_limited=bool(refusal),
        unknown_outcome=getattr(error, "unknown_outcome", isinstance(error, TimeoutError | ConnectionResetError)),
    )
