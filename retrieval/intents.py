"""Re-Invoke's intent extractor: a model says what a request needs tools for, without its background."""

import logging
from collections.abc import Sequence
from threading import Lock

from .prompts import intents_prompt
from .replies import Ask, read_list
from .store import key_of

_MOST_INTENTS = 12
_REQUESTS_KEPT = 1000
_log = logging.getLogger("planfold.retrieval")


class Intents:
    def __init__(self) -> None:
        self._known: dict[bytes, list[str]] = {}
        self._lock = Lock()

    def extract(self, request: str, history: Sequence[str], ask: Ask) -> list[str]:
        """Nothing if the model fails or finds nothing: the request itself can always be searched."""
        key = key_of(request, *history)
        if (known := self._known.get(key)) is not None:
            return known
        try:
            intents = read_list(ask(intents_prompt(request, history)))[:_MOST_INTENTS]
        except Exception as error:
            # Only the type: a provider's message can quote a key.
            _log.warning("Intent extraction failed (%s), so the request itself is searched.", type(error).__name__)
            return []
        with self._lock:
            self._known[key] = intents
            if len(self._known) > _REQUESTS_KEPT:
                del self._known[next(iter(self._known))]
        return intents
