"""Who plays the model: a real one, whoever answers files, or the set's gold calls."""

import asyncio
import itertools
import json
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, convert_to_messages

from planfold.prompts.rules import UNDOCUMENTED
from planfold.prompts.second_look import RULES

from .cases import Call, World
from .endpoint import Player, reply_of
from .prompts import shown, typed_calls

POLL_SECONDS = 0.2


def relay(model: BaseChatModel) -> Player:
    originals: dict[str | None, AIMessage] = {}  # Providers want their signed reasoning back with each call.

    async def play(body: dict[str, Any]) -> AIMessage:
        messages = [
            originals.get(message.tool_calls[0]["id"], message)
            if isinstance(message, AIMessage) and message.tool_calls
            else message
            for message in convert_to_messages(body["messages"])
        ]
        reply = await (model.bind_tools(body["tools"]) if body.get("tools") else model).ainvoke(messages)
        originals.update({call["id"]: reply for call in reply.tool_calls})
        return reply

    return play


def desk(folder: Path, conversation: str) -> Player:
    """Writes each prompt to `CONVERSATION.N.ask`, and waits for `CONVERSATION.N.reply`."""
    numbers = itertools.count(1)

    async def play(body: dict[str, Any]) -> AIMessage:
        ask = folder / f"{conversation}.{next(numbers)}.ask"
        prompt, reply = json.dumps(shown(body)), ask.with_suffix(".reply")
        # After a restart a reply stands, but only for the very prompt that it answered.
        if not ask.exists() or ask.read_text(encoding="utf-8") != prompt:
            ask.unlink(missing_ok=True)
            reply.unlink(missing_ok=True)
            ask.with_suffix(".partial").write_text(prompt, encoding="utf-8")
            ask.with_suffix(".partial").replace(ask)
        while not reply.exists():
            await asyncio.sleep(POLL_SECONDS)
        text = reply.read_text(encoding="utf-8").strip()
        calls = typed_calls(text) if body.get("tools") else []
        return reply_of("" if calls else text, calls)

    return play


def gold(world: World) -> Player:
    """Makes a turn's gold calls in one reply, then gives the gold answer. It says yes to a second look."""
    searched: set[int] = set()
    played: set[int] = set()

    async def play(body: dict[str, Any]) -> AIMessage:
        if body["messages"][0]["content"] == RULES:
            return reply_of("yes")
        number = len(world.made) - 1
        turn, offered = world.turns[number], {tool["function"]["name"] for tool in body.get("tools") or ()}
        is_sent_back = UNDOCUMENTED.partition("{}")[0] in str(body["messages"][-1]["content"])
        if (number in played and not is_sent_back) or not turn.gold:
            return reply_of(turn.gold_answer)
        names = dict.fromkeys(call.name for call in turn.gold)
        if "search_tools" in offered and number not in searched:
            searched.add(number)
            return reply_of(calls=[Call("search_tools", {"queries": [name]}) for name in names])
        if "tool_search" in offered and number not in searched and not offered.issuperset(names):
            searched.add(number)
            return reply_of(calls=[Call("tool_search", {"query": name}) for name in names if name not in offered])
        played.add(number)
        if "run_code" in offered:
            return reply_of(calls=[Call("run_code", {"code": "\n".join(f"await {call}" for call in turn.gold)})])
        return reply_of(calls=turn.gold) if offered else reply_of(plan_of(turn.gold))

    return play


def plan_of(calls: list[Call]) -> str:
    return "\n".join(["```plan", *map(str, calls), "```"])
