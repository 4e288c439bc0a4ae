"""The baselines for HotpotQA: the model alone, and ReAct (Yao et al. 2022) over Planfold's document search.

ReAct gets what Planfold gets on the small model: worked examples, a grammar, and no second run of the same search.
"""

import re
from collections.abc import Callable
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from planfold.models.local.chat import LocalModel

from .hotpot import SHORT_ANSWER
from .native import tokens_of

MAX_SEARCHES = 4
_INSTRUCTIONS = f"""Answer the question in steps. Each step is a Thought and then one Action:
Search[query] searches the documents.
Finish[answer] gives the answer. {SHORT_ANSWER}
Never repeat a search. Finish as soon as you know the answer."""
_EXAMPLES = [
    "Question: In which town was the author of The Salt Ledger born?",
    "Thought: I need to find the author of The Salt Ledger.\nAction: Search[The Salt Ledger]",
    "Observation: The Salt Ledger is a 1962 novel by Ines Marrow.",
    "Thought: The author is Ines Marrow. I need to find where she was born.\nAction: Search[Ines Marrow]",
    "Observation: Ines Marrow (1921-1990) was a novelist. She was born in Whitby and lived in York.",
    "Thought: Ines Marrow was born in Whitby.\nAction: Finish[Whitby]",
    "Question: Which was founded first, Harbour Review or Fenland Weekly?",
    "Thought: I need to search for Harbour Review, then for Fenland Weekly.\nAction: Search[Harbour Review]",
    "Observation: Harbour Review is a monthly magazine, founded in 1974.",
    "Thought: Harbour Review was founded in 1974. Next is Fenland Weekly.\nAction: Search[Fenland Weekly]",
    "Observation: Fenland Weekly is a farming paper that began in 1931.",
    "Thought: 1931 is before 1974, so Fenland Weekly was first.\nAction: Finish[Fenland Weekly]",
    "Question: Are Tomas Reyl and Ada Quill both painters?",
    "Thought: I need to search for Tomas Reyl, then for Ada Quill.\nAction: Search[Tomas Reyl]",
    "Observation: Tomas Reyl is a Czech painter.",
    "Thought: Tomas Reyl is a painter. Next is Ada Quill.\nAction: Search[Ada Quill]",
    "Observation: Ada Quill is a Welsh cellist.",
    "Thought: Ada Quill is a cellist, not a painter.\nAction: Finish[no]",
]
_ALONE_EXAMPLES = ["What is the capital of Peru?", "Lima", "Are oaks and tulips both trees?", "no"]
_ACTION = re.compile(r"Action: *(Search|Finish)\[(.*)\]")


def answer_alone(model: BaseChatModel, question: str) -> dict[str, Any]:
    reply = model.invoke([SystemMessage(SHORT_ANSWER), *_turns(_ALONE_EXAMPLES), HumanMessage(question)])
    return {"answer": reply.text.strip()} | tokens_of([reply])


def answer_by_react(model: BaseChatModel, search: Callable[[str], str], question: str) -> dict[str, Any]:
    messages = [SystemMessage(_INSTRUCTIONS), *_turns(_EXAMPLES), HumanMessage(f"Question: {question}")]
    replies: list[AIMessage] = []
    queries: list[str] = []
    must_finish = False
    while True:
        replies.append(reply := model.invoke(messages, **_constraint(model, must_finish)))
        action = _ACTION.search(reply.text)
        if must_finish or not action or action[1] == "Finish":
            answer = action[2] if action else reply.text
            return {"answer": answer, "steps": [step.text for step in replies]} | tokens_of(replies)
        repeated = action[2].casefold() in queries
        queries.append(action[2].casefold())
        observation = "You have already made this search." if repeated else search(action[2])
        if must_finish := repeated or len(queries) == MAX_SEARCHES:
            observation += "\nNow finish with your best answer."
        messages += [AIMessage(reply.text[: action.end()]), HumanMessage(f"Observation: {observation}")]


def _turns(texts: list[str]) -> list[BaseMessage]:
    return [(AIMessage if position % 2 else HumanMessage)(text) for position, text in enumerate(texts)]


def _constraint(model: BaseChatModel, must_finish: bool) -> dict[str, Any]:
    actions = '"Finish"' if must_finish else '("Search" | "Finish")'
    grammar = rf'root ::= "Thought: " [^\n]{{1,300}} "\nAction: " {actions} "[" [^\]\n]{{1,120}} "]"'
    return {"grammar": grammar} if isinstance(model, LocalModel) else {}
