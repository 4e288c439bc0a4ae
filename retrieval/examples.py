"""Example requests for each tool: shipped with it, given by the user, written by a model, or learned from runs."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ..configs.errors import UsageError, did_you_mean
from ..tools.core.catalogue import Catalogue
from .store import Store, key_of

_LEARNED_A_TOOL = 20
_REQUEST_CHARS = 500


@dataclass(frozen=True)
class Reply:
    """One that arrives later, perhaps more than once, and perhaps for a tool that is not loaded."""

    digest: bytes
    """Of the tool's documentation."""
    receipt: bytes
    """The same for each copy of the reply."""
    requests: Sequence[str]
    asked_for: int
    is_whole: bool


class Examples:
    """Generated and learned requests are filed under the tool's documentation alone, so they outlive an embedder."""

    def __init__(self, documents: Sequence[str], given: Mapping[int, Sequence[str]], store: Store) -> None:
        self._given, self._store = given, store
        self._digests = [key_of(document) for document in documents]
        self._records = store.get([kind + digest for kind in (b"generated", b"learned") for digest in self._digests])

    def of(self, row: int) -> list[str]:
        return list(dict.fromkeys([*self._given.get(row, ()), *self.generated(row), *self._read(b"learned", row)]))

    def generated(self, row: int) -> list[str]:
        """An empty text stands for a request that was asked for in vain, so that it is not paid for again."""
        return [request for request in self._read(b"generated", row) if request]

    def asked_for(self, row: int) -> int:
        return len(self._read(b"generated", row))

    def keep_generated(self, row: int, requests: Sequence[str], asked_for: int) -> None:
        key = b"generated" + self._digests[row]
        self._records[key] = _padded(requests, asked_for)
        self._store.put({key: self._records[key]})

    def keep_replies(self, replies: Sequence[Reply]) -> tuple[int, int]:
        """Adds them to what is stored, in one write. Gives the numbers of new replies and of new requests."""
        keys = {key for reply in replies for key in (b"generated" + reply.digest, b"receipt" + reply.receipt)}
        stored, changed = self._store.get(list(keys)), dict[bytes, bytes]()
        new_replies = new_requests = 0
        for reply in sorted(replies, key=lambda reply: reply.receipt):  # The order of arrival changes nothing.
            key, receipt = b"generated" + reply.digest, b"receipt" + reply.receipt
            if receipt in stored or receipt in changed:
                continue
            had = json.loads(changed.get(key) or stored.get(key, b"[]"))
            new = [request for request in reply.requests if request not in had][: reply.asked_for]
            # A model that only repeats itself has no more to say, so those requests are not asked for again.
            answered = len(new) or (reply.asked_for if reply.is_whole else 0)
            changed |= {key: _padded([*filter(None, had), *new], len(had) + answered), receipt: b""}
            new_replies, new_requests = new_replies + 1, new_requests + len(new)
        if changed:
            self._store.put(changed)
        self._records |= stored | changed
        return new_replies, new_requests

    def learn(self, row: int, request: str) -> None:
        key, request = b"learned" + self._digests[row], request[:_REQUEST_CHARS]

        def add(record: bytes | None) -> bytes:
            earlier = [text for text in json.loads(record or self._records.get(key, b"[]")) if text != request]
            self._records[key] = json.dumps([*earlier, request][-_LEARNED_A_TOOL:]).encode()
            return self._records[key]

        self._store.update(key, add)

    def _read(self, kind: bytes, row: int) -> list[str]:
        record = self._records.get(kind + self._digests[row])
        return json.loads(record) if record else []


def _padded(requests: Sequence[str], asked_for: int) -> bytes:
    return json.dumps([*requests, *[""] * (asked_for - len(requests))]).encode()


def given_examples(catalogue: Catalogue, examples: Mapping[str, Sequence[str]] | None) -> dict[int, list[str]]:
    """The tools' own examples and the user's, by position in the catalogue."""
    examples = {} if examples is None else examples
    if not isinstance(examples, Mapping):
        raise UsageError("Pass `examples` as a dict, such as {'get_weather': ['Will it rain tomorrow?']}.")
    check_names(catalogue, examples, "`examples`")
    for name, requests in examples.items():
        if not isinstance(requests, list | tuple) or not all(isinstance(request, str) for request in requests):
            raise UsageError(f"The examples of '{name}' must be a list of strings, such as ['Will it rain tomorrow?'].")
    return {
        row: [request for request in (*spec.examples, *examples.get(spec.name, ())) if request.strip()]
        for row, spec in enumerate(catalogue)
        if spec.examples or spec.name in examples
    }


def check_names(catalogue: Catalogue, names: Iterable[str], where: str) -> None:
    for name in names:
        if name not in catalogue.by_name:
            hint = did_you_mean(str(name), catalogue.by_name) or " `planfold tools` lists the names."
            raise UsageError(f"{where} names the tool '{name}', which is not in the catalogue.{hint}")
