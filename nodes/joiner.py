"""The joiner node: answers from the evidence, or asks for another plan. For ReWOO it is the Solver."""

import re
from collections.abc import Callable
from contextlib import suppress

from langchain_core.messages import AIMessage, AIMessageChunk
from langgraph.graph.message import push_message

from ..plan.errors import clip
from ..plan.values import to_text
from ..tools.threads import in_thread
from . import prompts, small_model
from .brief import ModelRequest
from .budgets import BudgetSpentError
from .conversation import brief
from .evidence import evidence, results_as_text
from .llm_step import without_thinking
from .model_calls import call_model
from .plan_cache import keep_plan
from .progress import new_id
from .record import record
from .run import Run, Update
from .small_comparison import concluded

_REPLAN = re.compile(r"[*`\s]*replan[*`]*:[*`]*", re.IGNORECASE)


class _AnswerStream:
    """Sends the answer to front ends as it is written, once it is clear that it is not a request to replan."""

    def __init__(self, run: Run) -> None:
        self._run = run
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
            text = without_thinking(self._held)
            start = text.lstrip("*` \n")[:20].replace("*", "").lower()
            if _REPLAN.match(text) or "replan:".startswith(start) or any(t.startswith(start) for t in _THINK_TAGS):
                return
        self._send(text)

    def _send(self, text: str) -> None:
        if text:
            self._sent += text
            push_message(AIMessageChunk(content=text, id=self._id), state_key=None)
            self._run.emit("answer", id=self._id, text=text)


_THINK_TAGS = ("<think>", "<thinking>")


async def joiner(run: Run) -> Update:
    progress, stream = run.progress, _AnswerStream(run)
    answer = progress.answer
    if answer is None and _is_worth_asking(run):
        with suppress(BudgetSpentError):
            answer = await _ask(run, stream)
    if progress.next == "retriever":
        run.emit("replan", kind="replan", reason=progress.reason)
        return run.saved() | {"run": record(run)}
    progress.error = _error(run, answered=bool(answer))
    progress.answer, progress.next = run.redact(_final_words(run, answer)), "__end__"
    if run.settings.learn_examples and not progress.error and progress.request:
        used = {task.tool for task in run.ledger.tasks.values() if task.status == "ok"}
        await in_thread(run.agent.index._learn, progress.request, used & run.agent.index.catalogue.by_name.keys())
    if not progress.error:
        await keep_plan(run)
    update = {"messages": [stream.finish(progress.answer)], "run": record(run), "results": run.results.for_next_turn()}
    progress.plans, progress.shown = [], []  # The record has them, and a thread's every checkpoint would repeat them.
    return update | run.saved() | {"ledger": "", "draft": None}


def _is_worth_asking(run: Run) -> bool:
    progress = run.progress
    if run.session.budget not in (None, "max_tool_calls") or run.agent.dry_run:
        return False
    if progress.origin == "saved":  # A model is used only to word the results of a plan that asks for it.
        plan = progress.plans[-1]
        return bool(progress.request) and not plan.errors and all(step.kind != "answer" for step in plan.steps)
    return not progress.halt or any(task.status == "ok" for task in run.ledger.tasks.values())


async def _ask(run: Run, stream: _AnswerStream) -> str | None:
    progress, settings = run.progress, run.settings
    may_plan = run.agent.strategy == "llmcompiler" and progress.origin != "saved"
    can_replan = (
        may_plan and progress.made("replan") < settings.max_replans and not (progress.halt or run.session.budget)
    )

    def prompt(share: float) -> ModelRequest:
        def results(tokens: int) -> str:
            return evidence(run, int(min(tokens, settings.evidence_tokens) * share))

        given = brief(run, share, can_replan=can_replan)
        if run.agent.models["joiner"].is_local:
            done = [task for task in run.ledger.tasks.values() if task.status == "ok"]
            found = {str(task.args.get("query")): run.redact(to_text(task.result)) for task in done}
            return small_model.joiner_call(given, results, found)
        return prompts.joiner_call(given, results, settings.evidence_tokens)

    reply = await call_model(run, "joiner", prompt, stream.restart)
    text = without_thinking(reply.text).rstrip()
    text = concluded(text) if run.agent.models["joiner"].is_local else text
    if not (replan := _REPLAN.match(text)):
        progress.halt = progress.halt or (None if text else "The model's answer was empty.")
        return f"{text}\n\n(This answer is not whole: {reply.cut}.)" if text and reply.cut else text
    reason = clip(text[replan.end() :].strip(), 1000)
    if can_replan:
        progress.plan_again("replan", reason, [reason] if reason else [])
    elif not progress.halt:
        limit = f"max_replans is {settings.max_replans}" if may_plan else "this run makes only one"
        progress.halt = f"Another plan is needed, but {limit}. Missing: {reason}"
    return None


def _error(run: Run, *, answered: bool) -> str | None:
    progress, tasks = run.progress, run.ledger.tasks.values()
    failures = progress.plans[-1].failures if progress.plans else []
    if run.session.budget:
        return run.budgets.describe(run.session.budget)
    if not answered and (progress.halt or failures):
        return " ".join(filter(None, [progress.halt, *failures[:3]]))
    last = progress.plans[-1] if progress.plans else None
    failed = (
        [run.ledger.tasks[id] for step in last.steps if step.status == "error" for id in step.tasks] if last else []
    )
    # An answer can make up for a read that failed, but not for a write, or for a step of a job that is run unwatched.
    matters = any(task.status == "error" and (task.effect == "write" or progress.origin == "saved") for task in failed)
    is_incomplete = last and (last.errors or matters or progress.halt)
    if failures and (is_incomplete or not any(task.status in ("ok", "rejected") for task in tasks)):
        return " ".join(filter(None, [progress.halt, failures[0]]))
    return None


def _final_words(run: Run, answer: str | None) -> str:
    progress = run.progress
    if answer:
        parts = [answer, progress.error if run.session.budget or progress.halt else None]
    elif progress.error:
        results = results_as_text(run)
        parts = [f"I could not finish this. {progress.error}", results and f"Results so far:\n{results}"]
    else:
        parts = [results_as_text(run, run.settings.evidence_tokens) or "Done."]
    # Said here, because a model might leave it out and the user must check.
    unknown = [task for task in run.ledger.tasks.values() if task.unknown_outcome]
    parts += [f"The outcome of {t.tool} with {clip(to_text(t.args), 200)} is unknown: check it." for t in unknown[:10]]
    return "\n\n".join(filter(None, parts))
