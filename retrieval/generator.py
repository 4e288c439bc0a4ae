"""Re-Invoke's query generator: a model writes requests that each tool would answer."""

import warnings
from collections.abc import Sequence
from concurrent.futures import as_completed
from threading import Event

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables.config import ContextThreadPoolExecutor

from ..configs import PlanfoldError, Settings, UsageError
from ..configs.secrets import error_text
from ..models.providers.usage import Tokens
from ..models.tokens import estimate_tokens
from .examples import Examples
from .prompts import examples_prompt
from .replies import asker, read_list
from .store import IndexWarning

_TEMPERATURE = 0.7
_CALLS_A_TOOL = 3
_TOKENS_A_REQUEST = 20


def estimate_usage(documents: Sequence[str], settings: Settings) -> list[Tokens]:
    """Of each model call that these tools' examples would take. A model's reasoning comes on top."""
    wanted = settings.examples_per_tool
    calls, count = (wanted, 1) if settings.retrieval == "reinvoke" else (1, wanted)
    prompts = ("\n".join(message.text for message in examples_prompt(document, count)) for document in documents)
    return [Tokens(estimate_tokens(prompt), count * _TOKENS_A_REQUEST) for prompt in prompts] * calls


def generate_examples(model: BaseChatModel, documents: Sequence[str], examples: Examples, settings: Settings) -> None:
    """Writes for the tools that lack examples. Each reply is stored as it arrives."""
    wanted = settings.examples_per_tool
    rows = [row for row in range(len(documents)) if examples.asked_for(row) < wanted]
    if not rows:
        return
    from tqdm import tqdm

    ask, stopping = asker(model, _TEMPERATURE, settings.model_retries), Event()
    # The paper samples each request in a call of its own. One call for all of them reads the tool once, not ten times.
    one_by_one = settings.retrieval == "reinvoke"

    def write(row: int) -> None:
        requests = examples.generated(row)
        for _ in range(wanted - len(requests) if one_by_one else _CALLS_A_TOOL):
            if stopping.is_set():
                return
            reply = read_list(ask(examples_prompt(documents[row], 1 if one_by_one else wanted - len(requests))))
            new = [request for request in reply if request not in requests]
            requests = [*requests, *new][:wanted]
            if len(requests) == wanted or not (new or one_by_one):
                break
            examples.keep_generated(row, requests, len(requests))
        examples.keep_generated(row, requests, wanted if requests else 0)

    with ContextThreadPoolExecutor(settings.example_concurrency) as pool:
        try:
            jobs = as_completed([pool.submit(write, row) for row in rows])
            for job in tqdm(jobs, "Writing example requests", len(rows), unit="tool", disable=None):
                job.result()
        except (PlanfoldError, UsageError):
            raise
        except Exception as error:
            left = sum(examples.asked_for(row) < wanted for row in rows)
            raise PlanfoldError(
                f"The model failed while writing example requests: {error_text(error).rstrip('.')}. {left} of "
                f"{len(documents)} tools are left. A stored index keeps the others, so build it again to go on."
            ) from error
        finally:
            stopping.set()  # Calls under way are paid for, so they finish and are stored.
    empty = sum(not examples.generated(row) for row in rows)
    if empty:
        message = f"The model wrote no example request for {empty} of {len(rows)} tools. The next build asks again."
        warnings.warn(message, IndexWarning, stacklevel=2)
