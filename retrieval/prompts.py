"""Prompts for Re-Invoke's two model calls. What varies comes last, so that a server can cache the rest."""

from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

_WRITE_EXAMPLES = (
    "Write example requests that a person might send to an assistant, and that the given tool would answer. Make each "
    "one specific, vary the wording and the situation, and do not name the tool. "
    "Reply with the requests only, one a line."
)
_SAMPLE_TOOL = "track_parcel\nLook up the delivery status of a parcel.\nnumber: The tracking number."
_SAMPLE_REQUESTS = (
    "Where is my package 4471-AB right now?",
    "I ordered shoes last week and they still haven't arrived.",
    "Check whether shipment 90210 has cleared customs.",
    "When will the courier get here?",
    "Did anyone sign for the box I sent to my sister?",
)
_EXTRACT_INTENTS = (
    "List the intents in the user's request: each separate thing that a tool must look up or do. Leave out background. "
    "Reply with one short, self-contained intent a line, in English, and nothing else. Do not answer the request."
)
_SAMPLE_INTENTS = (
    (
        "My sister lands on Friday and I'm so excited. Is her flight BA117 on time? We'd also like a taxi home.",
        "check the status of flight BA117\nbook a taxi from the airport",
    ),
    (
        "I've been baking all day and lost track. How many grams are in 3 cups of flour?",
        "convert cups of flour to grams",
    ),
)


def examples_prompt(documentation: str, count: int) -> list[BaseMessage]:
    shown = _SAMPLE_REQUESTS[:count]
    return [
        SystemMessage(_WRITE_EXAMPLES),
        HumanMessage(f"Tool: {_SAMPLE_TOOL}\n\nNumber of requests: {len(shown)}"),
        AIMessage("\n".join(shown)),
        HumanMessage(f"Tool: {documentation}\n\nNumber of requests: {count}"),
    ]


def intents_prompt(request: str, history: Sequence[str] = ()) -> list[BaseMessage]:
    messages: list[BaseMessage] = [SystemMessage(_EXTRACT_INTENTS)]
    for sample, intents in _SAMPLE_INTENTS:
        messages += [HumanMessage(f"Request: {sample}"), AIMessage(intents)]
    earlier = "".join(f"Earlier message: {message}\n" for message in history)
    return [*messages, HumanMessage(f"{earlier}Request: {request}")]
