"""The planner node: one model call, whose plan goes to the fetching unit as it streams."""

from langchain_core.messages import AIMessage, BaseMessage

from ..prompts.exchanges import Exchange, marks
from ..runtime.call_log import last_reply
from ..runtime.context import NodeContext
from ..runtime.invocation import Draft
from ..runtime.replying import Replying
from ..runtime.state import Update
from ..runtime.whole_reply import WholeReply, WholeReplying
from .task_fetching_unit import run_plan


async def planner(node: NodeContext) -> Update:
    if node.hooks.awaits_whole_replies:
        return await _whole_reply(node) | {"results": node.results.stored}
    step = node.step
    try:
        # After a crash the plan stands as it was written: asked again, a model might write another.
        if recovered := await step.journal.recover("draft"):
            return {"draft": recovered[-1]}
        draft = await _relay(node)
        await step.journal.record("draft", draft.model_dump())
    except BaseException as error:
        step.feed.put_nowait(error)
        raise
    step.feed.put_nowait(draft)
    return {"draft": draft.model_dump()}


async def _relay(node: NodeContext) -> Draft:
    """The joiner's call goes on here, if its reply has turned out to be a plan."""
    shared, run = node.invocation, node.run
    replying, shared.handed_over = shared.handed_over or Replying(node, "joiner" if run.is_joining else "planner"), None
    shared.answer_stream = replying.stream
    try:
        while not isinstance(item := await replying.feed.get(), Draft):
            if isinstance(item, BaseException):
                raise item
            if not run.may_plan:
                continue
            node.step.feed.put_nowait(item)
            if isinstance(item, str):
                node.emit("plan_text", plan=len(node.run.plans), text=item)
    finally:
        replying.task.cancel()
    if last := next((call for call in reversed(node.budgets.calls.values()) if call.role == "joiner"), None):
        node.step.journal.note("call", last.model_dump())  # It ended after the step that it began in.
    return item if run.may_plan else item.not_run()


async def _whole_reply(node: NodeContext) -> Update:
    """Calls and answers go to the hooks as they are. A plan goes to them a wave of calls at a time."""
    run, reply = node.run, await WholeReplying(node).reply()
    run.is_final, run.lacks_format, draft = False, reply.is_unformatted, reply.draft
    node.keep_structured(reply.structured)
    message, made = last_reply(reply.messages)
    is_faulty = reply.is_the_models and (draft.kind == "unclear" or bool(draft.cut))
    has_calls = made and not is_faulty and (run.may_plan or all(result for _, result in made))
    is_answer = draft.kind == "answer" and (draft.words or not reply.is_the_models) and not (made or run.lacks_format)
    if has_calls or is_answer:
        return {"messages": _for_hooks(node, reply, message), "draft": None}
    update: Update = {"draft": draft.model_dump()}
    if run.lacks_format:
        run.exchanges += [draft.exchange.model_copy(update={"reply": draft.words})] if draft.exchange else []
    elif draft.kind != "plan" or not run.may_plan:
        run.take_words(draft.not_run())
    else:
        node.emit("plan_text", plan=len(run.plans), text=draft.text)
        if not node.is_reviewed:
            node.plan_to_run = draft
            return update
        update |= await run_plan(node, draft)  # As far as its first calls.
    is_answered = draft.kind == "plan" and run.may_plan and run.plans and run.plans[-1].answer
    if node.hooks.shows_calls_first and not (node.awaits_hooks or is_answered):
        aside = AIMessage(message.text if message else "", response_metadata=marks(is_aside=True))
        node.has_aside, update["messages"] = True, [*update.get("messages", ()), node.signed(aside)]
    return update


def _for_hooks(node: NodeContext, reply: WholeReply, message: AIMessage | None) -> list[BaseMessage]:
    run, draft = node.run, reply.draft
    node.awaits_hooks, run.doubt, run.doubts = True, "", 0
    if message is None:
        return reply.messages
    if message.tool_calls:
        run.begin_plan()
    elif reply.is_the_models:
        run.take_words(draft.model_copy(update={"exchange": None}))
        words = node.redact(run.answer or "")  # Without reasoning or secrets, and saying so if it is not whole.
        message.content = message.content if words == message.text.strip() else words
    run.exchanges += [draft.exchange.model_copy(update={"reply": ""})] if draft.exchange else []
    is_told = any(exchange != Exchange() for exchange in run.exchanges)
    message.response_metadata, run.exchanges = message.response_metadata | (marks(run.exchanges) if is_told else {}), []
    node.signed(message)
    return reply.messages
