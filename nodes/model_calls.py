"""A counted model call that survives rate limits, server errors, stalls and prompts that are too long."""

import asyncio
import random
from collections.abc import Callable

from langchain_core.runnables import RunnableConfig
from langgraph.constants import TAG_NOSTREAM

from ..configs import PlanfoldError
from ..models import faults
from ..models.streaming import Model, Reply
from ..models.tokens import estimate_tokens
from .brief import ModelRequest
from .progress import ModelCall, Role
from .run import Run

Listener = Callable[[str], None]
_SMALLEST_SHARE = 0.1


async def call_model(
    run: Run,
    role: Role,
    write: Callable[[float], ModelRequest],
    listen: Callable[[], Listener] = lambda: lambda text: None,
    *,
    keep_partial: bool = False,
) -> Reply:
    """`write` makes the prompt within a share of its token budgets, and `listen` makes a listener for each attempt.

    With `keep_partial`, a reply that breaks off is returned as cut and not tried again: its steps may have started.
    """
    model, share, retries = run.agent.models[role], 1.0, 0
    async with run.budgets.in_time():
        request = write(share)
        while True:
            reply = Reply()
            if not (error := await _attempt(run, role, model, request, reply, listen())):
                return reply
            cause = run.redact(faults.describe(error))
            if reply.text and keep_partial:
                reply.cut = "the connection to the model broke"
                return reply
            if faults.is_too_long(error):
                share, longer = share / 3, request
                if share < _SMALLEST_SHARE or (request := write(share)) == longer:
                    fix = "Shorten the request, or use a model with a larger context."
                    raise PlanfoldError(
                        f"The prompt is too long for the model '{model.name}': {cause} {fix}"
                    ) from error
                continue
            delay = faults.retry_after(error) or run.settings.retry_backoff * 2**retries * random.uniform(1, 1.25)
            may_pass = (reply.text or faults.is_passing(error)) and delay <= max(60, run.settings.model_timeout)
            if not may_pass or (retries := retries + 1) > run.settings.model_retries:
                raise PlanfoldError(f"The model '{model.name}' failed: {cause}") from error
            await asyncio.sleep(delay)


async def _attempt(
    run: Run, role: Role, model: Model, request: ModelRequest, reply: Reply, on_text: Listener
) -> Exception | None:
    estimate = sum(estimate_tokens(message.text) + 4 for message in request.messages)
    call = ModelCall(role=role, model=model.name, started=run.session.clock(), input_tokens=estimate)
    call.cost = model.price and model.price(estimate, 0, 0)
    run.budgets.admit(call)
    # Front ends show every model's tokens unless told not to. The joiner sends the answer's itself.
    config: RunnableConfig = {**run.config, "tags": [*run.config.get("tags", ()), TAG_NOSTREAM], "run_name": role}
    # A CPU may read a prompt for minutes, and the local model's first call downloads it.
    silence = None if model.is_local else run.settings.model_timeout
    try:
        await reply.read(
            model.stream(request.messages, config, request.options, blocking=run.blocking), on_text, silence
        )
    except PlanfoldError:
        raise
    except Exception as error:
        call.error = run.redact(faults.describe(error))
        return error
    finally:
        reported = reply.tokens()
        tokens = reported or (estimate if reply.text or not call.error else 0, estimate_tokens(reply.text), 0)
        call.input_tokens, call.output_tokens, call.cached_tokens = tokens
        call.estimated, call.ended, call.cost = not reported, run.session.clock(), model.price and model.price(*tokens)
        run.stage.journal.note("call", call.model_dump())
    return None
