"""A real model's example requests, intents and hypothetical documents, kept by a hash of the prompt for replay."""

import json
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from tqdm import tqdm

from planfold.retrieval.documents import documentation
from planfold.retrieval.finder import _shortened
from planfold.retrieval.prompts import examples_prompt, intents_prompt
from planfold.retrieval.replies import asker, read_list
from planfold.retrieval.store import key_of
from planfold.tools.core.catalogue import Catalogue

from .sets import LabelledSet, read_lines

RECORDED = Path(__file__).with_name("replies.jsonl")
VERSION = 1
SAMPLE = 100
"""Requests of each set that a model is asked about."""
EXAMPLES_A_TOOL = 5
WITH_EXAMPLES = ("livemcpbench", "nestful", "restbench_tmdb", "restbench_spotify")


def hyde_prompt(request: str) -> list[BaseMessage]:
    return [
        SystemMessage("Write the name and a one-sentence description of a tool that could handle the request."),
        HumanMessage("Request: Where is my package 4471-AB right now?"),
        AIMessage("track_parcel: Look up the delivery status of a parcel."),
        HumanMessage(f"Request: {_shortened(request)}"),
    ]


class Replies:
    def __init__(self, file: Path) -> None:
        self.file = file
        self.texts = {row["prompt"]: row["reply"] for row in read_lines(file)} if file.exists() else {}
        self.asked = 0

    def __contains__(self, prompt: list[BaseMessage]) -> bool:
        return _key(prompt) in self.texts

    def ask(self, prompt: list[BaseMessage]) -> str:
        if prompt not in self:  # Retrieval would take any Exception for a model's failure, and go on.
            raise SystemExit(f"{self.file} lacks a reply. Run the part `ask` first.")
        self.asked += 1
        return self.texts[_key(prompt)]

    def examples(self, labelled: LabelledSet) -> dict[str, list[str]]:
        return {
            name: read_list(self.ask(prompt)) for name, prompt in _example_prompts(labelled).items() if prompt in self
        }

    def collect(self, model: BaseChatModel, sets: Mapping[str, LabelledSet]) -> None:
        """Each reply is kept as it comes, so a run can be resumed."""
        self.file.parent.mkdir(parents=True, exist_ok=True)
        calls = list({_key(call[0]): call for call in _calls(sets) if call[0] not in self}.values())
        with ThreadPoolExecutor(4) as pool:
            replies = pool.map(lambda call: asker(model, call[1], retries=3)(call[0]), calls)
            for (prompt, _), reply in zip(calls, tqdm(replies, "Asking", len(calls), disable=None), strict=True):
                self.keep(prompt, reply)

    def keep(self, prompt: list[BaseMessage], reply: str) -> None:
        self.texts[_key(prompt)] = reply
        with self.file.open("a", encoding="utf-8") as file:
            file.write(json.dumps({"version": VERSION, "prompt": _key(prompt), "reply": reply}) + "\n")


def _calls(sets: Mapping[str, LabelledSet]) -> Iterator[tuple[list[BaseMessage], float]]:
    for labelled in sets.values():
        for query in labelled.queries[:SAMPLE]:
            yield intents_prompt(_shortened(query.text)), 0
            yield hyde_prompt(query.text), 0
        if labelled.name in WITH_EXAMPLES:
            yield from ((prompt, 0.7) for prompt in _example_prompts(labelled).values())


def _example_prompts(labelled: LabelledSet) -> dict[str, list[BaseMessage]]:
    return {spec.name: examples_prompt(documentation(spec), EXAMPLES_A_TOOL) for spec in Catalogue(labelled.tools)}


def _key(prompt: list[BaseMessage]) -> str:
    return key_of(*(message.text for message in prompt)).hex()[:16]
