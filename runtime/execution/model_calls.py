"""A counted model call that survives rate limits, server errors, stalls and prompts that are too long."""

import asyncio
import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig
from langgraph.constants import TAG_NOSTREAM
from langgraph.errors import GraphBubbleUp

from ...configs import PlanfoldError, Settings
from ...models import load_model
from ...models.client import Chat
from ...models.providers import faults
from ...models.providers.endings import PAUSED
from ...models.providers.usage import Tokens, reported_tokens
from ...models.reply import Reply
from ...models.streaming import Model, Prompt
from ...models.tokens import estimate_tokens
from ...prompts.instructions import Prompter
from ...prompts.small.prompter import SmallModelPrompter
from ..storage.journal import Journal
from ..storage.usage import ModelCall, Role
from .budgets import Budgets

Listener = Callable[[str], None]
_SMALLEST_SHARE = 0.001
_MOST_PAUSES = 5


@dataclass
class Speaker:
    """A model, and the way of prompting that suits it."""

    model: Model
    prompter: Prompter
    is_named: bool = False  # Then its client was made with no retries of its own.
    thinks_aloud: bool = False  # Seen to reason with no opening tag, so that its first words prove nothing.


def speaker_for(named: Chat | str, settings: Settings) -> Speaker:
    """The one place that tells a small model from a capable one."""
    model = Model(load_model(named, settings), settings)
    is_small = settings.model_size == "small" or (settings.model_size == "auto" and model.is_local)
    kind = SmallModelPrompter if is_small else Prompter
    return Speaker(model, kind(settings, model.window, model.inputs), is_named=isinstance(named, str))


def speakers_for(model: Chat | str, settings: Settings) -> dict[Role, Speaker]:
    planner = speaker_for(model, settings)
    joiner = speaker_for(settings.joiner_model, settings) if settings.joiner_model else planner
    worker = speaker_for(settings.llm_model, settings) if settings.llm_model else planner
    return {"planner": planner, "joiner": joiner, "llm": worker, "look": worker, "intents": worker}


@dataclass(frozen=True)
class ModelCaller:
    speakers: Mapping[Role, Speaker]
    settings: Settings
    budgets: Budgets
    journal: Journal
    config: RunnableConfig
    blocking: bool
    leaves_errors: bool = False  # To middleware, which retries and falls back by the provider's own exception.

    async def call(
        self,
        role: Role,
        write: Callable[[Prompter, float], Prompt],
        listen: Callable[[], Listener] = lambda: lambda text: None,
        *,
        keep_partial: Callable[[], bool] = lambda: False,
    ) -> Reply:
        """`write` makes the prompt within a share of the window, and `listen` makes a listener for each attempt.

        If `keep_partial()`, a reply that breaks off is returned as cut and not tried again: its steps may have started.
        A turn that the provider pauses is sent back as it came, so that it goes on.
        """
        paused: list[AIMessage] = []

        def with_paused(prompter: Prompter, share: float) -> Prompt:
            prompt = write(prompter, share)
            return replace(prompt, messages=[*prompt.messages, *paused])

        while True:
            reply = await self._until_answered(role, with_paused, listen, keep_partial, paused)
            if reply.cut != PAUSED or len(paused) == _MOST_PAUSES:
                return reply
            paused.append(reply.last_part)

    async def _until_answered(
        self,
        role: Role,
        write: Callable[[Prompter, float], Prompt],
        listen: Callable[[], Listener],
        keep_partial: Callable[[], bool],
        paused: list[AIMessage],
    ) -> Reply:
        speaker = self.speakers[role]
        settings = self.settings
        model = speaker.model
        prompter = speaker.prompter
        share = 1.0
        retries = 0
        async with self.budgets.in_time():
            prompt = write(prompter, share)
            while True:
                reply = Reply(listen, waits=speaker.thinks_aloud, paused=paused)
                if not (error := await self._attempt(role, model, prompt, reply)):
                    break
                cause = faults.describe(error)
                # Hooks expect only the errors that a client's own retries could not get past.
                if self.leaves_errors and not (speaker.is_named and faults.is_passing(error)):
                    raise error
                if keep_partial():
                    reply.cut = "the connection to the model broke"
                    break
                if faults.is_too_long(error):
                    if shorter := _shorter(partial(write, prompter), prompt, share):
                        prompt, share = shorter
                        continue
                    cause += " Shorten the request, or use a model with a larger context."
                    raise PlanfoldError(f"The prompt is too long for the model '{model.name}': {cause}") from error
                delay = faults.retry_after(error) or settings.retry_backoff * 2**retries * random.uniform(1, 1.25)
                may_pass = (reply.has_begun or faults.is_passing(error)) and delay <= max(60, settings.model_timeout)
                if not may_pass or (retries := retries + 1) > settings.model_retries:
                    if self.leaves_errors:
                        raise error
                    raise PlanfoldError(f"The model '{(reply.client or model).name}' failed: {cause}") from error
                await asyncio.sleep(delay)
        speaker.thinks_aloud |= reply.had_unmarked_reasoning
        return reply

    async def _attempt(self, role: Role, model: Model, prompt: Prompt, reply: Reply) -> Exception | None:
        estimate = _tokens(prompt)
        call = ModelCall(role=role, model=model.name, started=self.budgets.clock(), input_tokens=estimate)
        call.cost = model.price and model.price(Tokens(estimate))
        self.budgets.admit(call)
        # Front ends show every model's tokens unless told not to. The joiner sends the answer's itself.
        config: RunnableConfig = {**self.config, "tags": [*self.config.get("tags", ()), TAG_NOSTREAM], "run_name": role}
        try:
            silence = model.longest_silence if prompt.is_streamed else None
            await reply.read(model.stream(prompt, config, blocking=self.blocking), silence)
        except (PlanfoldError, GraphBubbleUp):
            raise
        except Exception as error:
            call.error = faults.describe(error)
            return error
        finally:
            answering = reply.client or model
            reported = reported_tokens(reply.usage, are_differences=answering.counts_differences)
            tokens = reported or Tokens(estimate if reply.has_begun or not call.error else 0, reply.estimated_tokens)
            call.input_tokens = tokens.input
            call.output_tokens = tokens.output
            call.cached_tokens = tokens.cache_read
            call.cache_write_tokens = tokens.cache_write
            call.estimated = not reported
            call.ended = self.budgets.clock()
            call.model = answering.name
            call.cost = answering.price and answering.price(tokens)
            self.journal.note("call", call.model_dump())
        return None


def _shorter(write: Callable[[float], Prompt], refused: Prompt, share: float) -> tuple[Prompt, float] | None:
    """A prompt that is half as long, or else the shortest. The true window may be far below the supposed one."""
    prompt = refused
    while share > _SMALLEST_SHARE and _tokens(prompt) > _tokens(refused) / 2:
        share *= 0.7
        prompt = write(share)
    return None if prompt == refused else (prompt, share)


def _tokens(prompt: Prompt) -> int:
    return sum(estimate_tokens(message.text) + 4 for message in prompt.messages)
