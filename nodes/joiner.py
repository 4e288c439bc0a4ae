"""The joiner node: answers from the evidence, or asks for another plan. For ReWOO it is the Solver."""

import re
from collections.abc import Callable
from contextlib import suppress

from langchain_core.messages import AIMessage, AIMessageChunk
from langgraph.graph.message import push_message

from ..models.streaming import Prompt
from ..plan.errors import clip
from ..plan.values import to_text
from ..prompts.instructions import Prompter
from ..prompts.observations import evidence, results_as_text
from ..runtime.budgets import BudgetSpentError
from ..runtime.context import NodeContext
from ..runtime.invocation import new_id
from ..runtime.state import Update
from ..tools.threads import in_thread

_REPLAN = re.compile(r"[*`\s]*replan[*`]*:[*`]*", re.IGNORECASE)


class _AnswerStream:
    """Sends the answer to front ends as it is written, once it is clear that it is not a request to replan."""

    def __init__(self, node: NodeContext) -> None:
        self._node = node
        self._id, self._sent, self._held = f"answer-{new_id()}", "", ""

    def restart(self) -> Callable[[str], None]:
        if self._sent:
            self._id, self._sent = f"answer-{new_id()}", ""
        self._held = ""
        return self._hear

    def finish(self, text: str) -> AIMessage:
        if not text.startswith(self._sent.rstrip()):
            self.restart()
        self._send(text[len(self._sent) :])
        return AIMessage(text, id=self._id)

    def _hear(self, text: str) -> None:
        if not self._sent:
            self._held += text
            text = self._held.lstrip()
            start = text.lstrip("*` \n")[:20].replace("*", "").lower()
            if _REPLAN.match(text) or "replan:".startswith(start):
                return
        self._send(text)

    def _send(self, text: str) -> None:
        if text:
            self._sent += text
            push_message(AIMessageChunk(content=text, id=self._id), state_key=None)
            self._node.emit("answer", id=self._id, text=text)


async def joiner(node: NodeContext) -> Update:
    run, stream = node.run, _AnswerStream(node)
    answer, missing = run.answer, None
    if answer is None and _is_worth_asking(node):
        with suppress(BudgetSpentError):
            answer, missing = await _ask(node, stream)
    if missing is not None and run.may_replan:
        run.reason = missing
        return {}
    if missing is not None and not run.halt:
        is_single = node.agent.strategy == "rewoo" or run.origin == "saved"
        limit = "this run makes only one" if is_single else f"max_replans is {node.settings.max_replans}"
        run.halt = f"Another plan is needed, but {limit}. Missing: {missing}"
    run.error = _error(node, answered=bool(answer))
    run.answer = node.redact(_final_words(node, answer))
    if node.settings.learn_examples and not run.error and run.request:
        used = {task.tool for task in node.ledger.tasks.values() if task.status == "ok"}
        await in_thread(node.agent.index._learn, run.request, used & node.catalogue.by_name.keys())
    if not run.error and node.plan_cache:
        await node.plan_cache.keep(run.request, run.plans)
    messages = [stream.finish(run.answer)]
    return {"messages": messages, "results": node.results.for_next_turn(), "ledger": "", "draft": None}


def _is_worth_asking(node: NodeContext) -> bool:
    run = node.run
    if node.budgets.spent not in (None, "max_tool_calls") or node.agent.dry_run:
        return False
    if run.origin == "saved":  # A model is used only to word the results of a plan that asks for it.
        plan = run.plans[-1]
        return bool(run.request) and not plan.errors and all(step.kind != "answer" for step in plan.steps)
    return not run.halt or any(task.status == "ok" for task in node.ledger.tasks.values())


async def _ask(node: NodeContext, stream: _AnswerStream) -> tuple[str | None, str | None]:
    """The answer, or else what the model says is missing."""

    def prompt(prompter: Prompter, share: float) -> Prompt:
        return prompter.joiner(
            node.situation(share), evidence(node.run.plans, node.run.request, int(prompter.result_tokens * share))
        )

    reply = await node.models.call("joiner", prompt, stream.restart)
    if replan := _REPLAN.match(text := reply.text.strip()):
        return None, clip(text[replan.end() :].strip(), 1000)
    node.run.halt = node.run.halt or (None if text else "The model's answer was empty.")
    return f"{text}\n\n(This answer is not whole: {reply.cut}.)" if text and reply.cut else text, None


def _error(node: NodeContext, *, answered: bool) -> str | None:
    run, tasks = node.run, node.ledger.tasks.values()
    failures = run.plans[-1].failures if run.plans else []
    if node.budgets.spent:
        return node.budgets.describe(node.budgets.spent)
    if not answered and (run.halt or failures):
        return " ".join(filter(None, [run.halt, *failures[:3]]))
    last = run.plans[-1] if run.plans else None
    unfinished = [step for step in last.steps if step.status != "ok"] if last else []
    calls = [node.ledger.tasks[id] for step in unfinished for id in step.tasks]
    was_rejected = any(task.status == "rejected" for task in calls)
    lost = [task for task in calls if task.status == "error" or (task.status == "skipped" and not was_rejected)]
    # An answer can make up for a read that failed, but not for a write, or for a step of a job that is run unwatched.
    matters = any(task.is_write or run.origin == "saved" for task in lost)
    is_incomplete = last and (last.errors or matters or run.halt)
    if failures and (is_incomplete or not any(task.status in ("ok", "rejected") for task in tasks)):
        return " ".join(filter(None, [run.halt, failures[0]]))
    return None


def _final_words(node: NodeContext, answer: str | None) -> str:
    run = node.run
    if answer:
        parts = [answer, run.error if node.budgets.spent or run.halt else None]
    elif run.error:
        results = results_as_text(run.plans)
        parts = [f"I could not finish this. {run.error}", results and f"Results so far:\n{results}"]
    else:
        parts = [results_as_text(run.plans, node.settings.evidence_tokens) or "Done."]
    # Said here, because a model might leave it out and the user must check.
    unknown = [task for task in node.ledger.tasks.values() if task.unknown_outcome]
    parts += [f"The outcome of {t.tool} with {clip(to_text(t.args), 200)} is unknown: check it." for t in unknown[:10]]
    return "\n\n".join(filter(None, parts))
