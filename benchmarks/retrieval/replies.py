"""A real model's example requests, intents and hypothetical documents. Each reply is kept, so a run can be resumed."""

import json
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from tqdm import tqdm

from planfold.retrieval.documents import documentation
from planfold.retrieval.prompts import examples_prompt, intents_prompt
from planfold.retrieval.replies import read_list
from planfold.retrieval.store import key_of
from planfold.tools.catalogue import Catalogue

from .sets import LabelledSet, read_lines

EXAMPLES_A_TOOL = 3
SAMPLED_SETS = ("toole_multi", "toole_single")


def hyde_prompt(request: str) -> list[BaseMessage]:
    return [
        SystemMessage("Write the name and a one-sentence description of a tool that could handle the request."),
        HumanMessage("Request: Where is my package 4471-AB right now?"),
        AIMessage("track_parcel: Look up the delivery status of a parcel."),
        HumanMessage(f"Request: {request}"),
    ]


class Replies:
    def __init__(self, file: Path) -> None:
        self.file = file
        self.texts = {row["prompt"]: row["reply"] for row in read_lines(file)} if file.exists() else {}

    def __contains__(self, prompt: list[BaseMessage]) -> bool:
        return _key(prompt) in self.texts

    def ask(self, prompt: list[BaseMessage]) -> str:
        return self.texts[_key(prompt)]

    def examples(self, labelled: LabelledSet) -> dict[str, list[str]]:
        """For the tools that have been asked about so far."""
        prompts = _example_prompts(labelled)
        return {name: read_list(self.ask(p))[:EXAMPLES_A_TOOL] for name, p in prompts.items() if p in self}

    def collect(self, model: BaseChatModel, sets: Mapping[str, LabelledSet], sample: int) -> None:
        self.file.parent.mkdir(parents=True, exist_ok=True)
        calls = list({_key(call[0]): call for call in _calls(sets, sample) if call[0] not in self}.values())
        with ThreadPoolExecutor(4) as pool:
            replies = pool.map(lambda call: model.invoke(call[0], temperature=call[1], max_tokens=call[2]).text, calls)
            for (prompt, _, _), reply in zip(calls, tqdm(replies, "Asking", len(calls), disable=None), strict=True):
                self.keep(prompt, reply)

    def keep(self, prompt: list[BaseMessage], reply: str) -> None:
        self.texts[_key(prompt)] = reply
        with self.file.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"prompt": _key(prompt), "reply": reply}) + "\n")


def _calls(sets: Mapping[str, LabelledSet], sample: int) -> Iterator[tuple[list[BaseMessage], float, int]]:
    """The small catalogue first and the large one last, so that a run cut short still fills every row."""
    small, large = (sets[name] for name in SAMPLED_SETS)
    yield from ((prompt, 0.7, 70) for prompt in _example_prompts(small).values())
    for query in chain.from_iterable(zip(small.queries[:sample], large.queries[:sample], strict=False)):
        yield intents_prompt(query.text), 0, 60
        yield hyde_prompt(query.text), 0, 40
    yield from ((prompt, 0.7, 70) for prompt in _example_prompts(large).values())


def _example_prompts(labelled: LabelledSet) -> dict[str, list[BaseMessage]]:
    return {spec.name: examples_prompt(documentation(spec), EXAMPLES_A_TOOL) for spec in Catalogue(labelled.tools)}


def _key(prompt: list[BaseMessage]) -> str:
    return key_of(*(message.text for message in prompt)).hex()
