"""The messages as the one conversation that planner and joiner share. Each prompt extends the one before."""

import sys
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from ..configs.secrets import Redactor
from ..plan.errors import clip
from ..plan.values import to_text
from .attachments import ATTACHMENT_BYTES, shown_attachments
from .excerpt import excerpt, shares, size
from .exchanges import Exchange, Made, calls_made, calls_of_plan, digest, exchanges_of, marks_of
from .folding import FOLDED_BYTES, TurnSize, first_kept, folds, room_for_words
from .observations import RESULTS, marked

Content = str | list[Any]
Turn = Sequence[BaseMessage]
_GO_ON = "Go on."
_BLANK = {"user": HumanMessage(""), "model": AIMessage("")}  # Copying takes a tenth of the time of validating.


@dataclass(frozen=True)
class Audience:
    """What the model at hand may be shown."""

    may_see_tool: Callable[[str], bool]  # By its key in an Exchange.
    inputs: Container[str]


@dataclass
class Transcript:
    """Turns in the making. What one side says in a row becomes one message."""

    turns: list[tuple[Literal["user", "model"], list[Content]]] = field(default_factory=list)
    told: set[str] = field(default_factory=set)  # The keys of each Exchange's `tools`.
    notes: list[str] = field(default_factory=list)
    size: int = 0  # In bytes, roughly.
    _request: Content = ""

    def ask(self, request: Content) -> None:
        """It is placed last, after what the model is told along with it."""
        self.place_request()
        self._request = request
        self.size += _length(request)

    def add(self, side: Literal["user", "model"], content: Content) -> None:
        if side == "model":
            self.place_request()
        self.size += _length(content)
        self._append(side, content)

    def _append(self, side: Literal["user", "model"], content: Content) -> None:
        if content and self.turns and self.turns[-1][0] == side:
            self.turns[-1][1].append(content)
        elif content:
            self.turns.append((side, [content]))

    def tell(self, exchange: Exchange, is_allowed: Callable[[str], bool] = lambda name: True) -> None:
        # All or none, since a sentence that several tools share stands above only one of them.
        tools = exchange.tools if all(map(is_allowed, exchange.tools)) else {}
        self.told |= tools.keys()
        self.notes.append(exchange.notes)
        self.add("user", "\n".join(filter(None, [*tools.values(), exchange.notes])))
        self.place_request()
        if not self.turns or self.turns[-1][0] == "model":  # As after another agent's reply.
            self.add("user", _GO_ON)

    def mentions(self, text: str) -> bool:
        parts = (part for _, parts in self.turns for part in parts)
        return any(text in part for part in parts if isinstance(part, str))

    def messages(self) -> list[BaseMessage]:
        return [_BLANK[side].model_copy(update={"content": joined(parts), "id": None}) for side, parts in self.turns]

    def place_request(self) -> None:
        request, self._request = self._request, ""
        if request and self.turns and self.turns[-1][0] == "user":
            request = f"Request: {request}" if isinstance(request, str) else joined(["Request:", request])
        self._append("user", request)


def joined(parts: Sequence[Content]) -> Content:
    """Blocks stay as they are, with any images and cache marks."""
    if len(parts) == 1:
        return parts[0]
    if all(isinstance(part, str) for part in parts):
        return "\n\n".join(map(str, parts))
    return [block for part in parts for block in ([{"type": "text", "text": part}] if isinstance(part, str) else part)]


def transcript(
    messages: Turn, unstored: Sequence[Exchange], room: int, most_history: int, audience: Audience
) -> Transcript:
    """Whole, while it fits `room` bytes. `most_history` limits the earlier turns, apart from the user's words."""
    starts = [number for number, message in enumerate(messages) if isinstance(message, HumanMessage) and number]
    turns = [messages[start:stop] for start, stop in zip([0, *starts], [*starts, None], strict=True)]
    *earlier, current = turns
    writer = _Writer(audience)
    sizes = [writer.write(turn) for turn in earlier] + [writer.write(current, unstored)]
    if writer.out.size <= room and sum(one.rest for one in sizes[:-1]) <= most_history:
        return writer.out

    # The request in hand is never cut. Its results and the earlier words can each claim half of what it leaves.
    left = max(0, room - sizes[-1].words)
    words = [one.words for one in sizes[:-1]]
    limits = room_for_words(words, left - min(sizes[-1].rest, left // 2))
    folded = folds(sizes, room, most_history)
    writer = _Writer(audience)
    if folded.bare:
        lost = f", and {limits.count(0):,} of the user's messages" if limits.count(0) > words.count(0) else ""
        writer.out.add("user", f"[… the calls and answers of {folded.bare:,} earlier turns left out{lost}]")
    for number, turn in enumerate(earlier):
        limit = None if limits[number] == words[number] else limits[number]
        if number >= folded.whole and limit is None:
            writer.write(turn)
            continue
        writer.repeat_request(turn, limit)
        if number >= folded.bare:
            writer.fold(turn)
    is_too_large = sizes[-1].rest > left - sum(limits)
    writer.write(current, unstored, left - sum(limits) if is_too_large else sys.maxsize)
    return writer.out


def _length(content: Any) -> int:
    if type(content) is str and content.isascii():
        return len(content)
    if isinstance(content, list):
        return sum(map(_length, content))
    text = content if isinstance(content, str) else content.get("text")
    return size(text, sys.maxsize) if isinstance(text, str) else ATTACHMENT_BYTES


def _request_of(turn: Turn) -> Content:
    return turn[0].content if turn and isinstance(turn[0], HumanMessage) else ""


def _length_of_results(made: list[Made]) -> int:
    return sum(_length(result.content) for _, result in made if result)


class _Writer:
    def __init__(self, audience: Audience) -> None:
        self.out = Transcript()
        self._audience = audience
        self._redact = Redactor()
        self._request = ""  # Of the turn at hand.
        self._was_edited = False  # Whether a result in the turn at hand has been changed since it was told.

    def write(self, turn: Turn, unstored: Sequence[Exchange] = (), room: int = sys.maxsize) -> TurnSize:
        """Where its results outgrow `room`, those of its first plans are cut."""
        self._was_edited = False
        replies = calls_made(turn)
        stored = [exchanges_of(reply) for reply, _ in replies]
        exchanges = [one for group in (*stored, unstored) for one in group]
        plans = {one.plan for one in exchanges if one.plan}
        # Results are those of a plan, or else of a message's own calls, by its number.
        results: dict[str | int, int] = {}
        for number, (reply, made) in enumerate(replies):
            results |= {one.plan: _length(one.results) for one in stored[number] if one.plan}
            if made and marks_of(reply).get("plan") not in plans:
                results[number] = _length_of_results(made)
        results |= {one.plan: _length(one.results) for one in unstored if one.plan}
        cut = list(results)[: first_kept(list(results.values()), room)]
        room -= sum(_length([one.reply, one.notes, *one.tools.values()]) for one in exchanges) + len(cut) * FOLDED_BYTES
        limits = dict.fromkeys(results, max(room, 2 * FOLDED_BYTES)) | dict.fromkeys(cut, FOLDED_BYTES)

        def exchange(one: Exchange) -> None:
            self._exchange(one, calls_of_plan(replies, one.plan), limits.get(one.plan, 0))

        start = self.out.size
        if request := _request_of(turn):
            self.out.ask(self._redacted(request))
            self._request = str(turn[0].text)
        words = self.out.size - start
        for number, (reply, made) in enumerate(replies):
            facts = marks_of(reply)
            for one in stored[number]:
                exchange(one)
            is_stale = self._was_edited and facts.get("is_worded_by_program")  # It may quote what was redacted.
            if facts.get("plan") not in plans and not (facts.get("is_aside") or is_stale):
                self._reply(reply, made, limits.get(number, sys.maxsize))
        for one in unstored:
            exchange(one)
        return TurnSize(words, self.out.size - start - words)

    def repeat_request(self, turn: Turn, limit: int | None) -> None:
        request = self._redacted(_request_of(turn))
        if limit is not None:
            request = excerpt(self._redact(str(turn[0].text)), limit) if limit else ""
        self.out.ask(request)
        self.out.place_request()

    def fold(self, turn: Turn) -> None:
        """The calls with little of their results, and the start and end of the answer."""
        replies = calls_made(turn)
        if made := [one for _, calls in replies for one in calls]:
            self.out.add("user", self._results(made, FOLDED_BYTES))
        for reply, _ in replies[-1:]:
            self._reply(reply, [], FOLDED_BYTES, is_folded=True)

    def _exchange(self, one: Exchange, made: list[Made], limit: int) -> None:
        self.out.tell(one, self._audience.may_see_tool)
        self.out.add("model", one.reply)
        if not one.plan:
            return
        is_edited = bool(made) and one.digest != digest(made)
        self._was_edited |= is_edited
        fits = _length(one.results) <= limit
        if is_edited or (made and not fits and limit == FOLDED_BYTES):
            self.out.add("user", self._results(made, limit))
        elif one.digest and not made:  # Its messages have been removed.
            self.out.add("user", f"{RESULTS} [… left out]")
        elif fits:
            self.out.add("user", one.results)
        else:
            shortened = excerpt(one.results.removeprefix(RESULTS), limit, self._request)
            self.out.add("user", f"{RESULTS} {marked(shortened)}")
        if not is_edited and limit > FOLDED_BYTES:  # Whoever edits a result may not know of its artifact.
            self._attach(made, limit)

    def _reply(self, reply: AIMessage, made: list[Made], limit: int, *, is_folded: bool = False) -> None:
        text = self._redact(str(reply.text))
        text = excerpt(text, limit) if is_folded else text
        facts = marks_of(reply)
        if facts.get("is_worded_by_program"):  # It may hold tools' text.
            self.out.place_request()
            self.out.add("user", f"The user was told: {marked(text)}")
        elif facts.get("is_from_earlier_run"):
            self.out.add("user", f"[{text}]")
        else:
            self.out.add("model", text)
        if made:
            self.out.add("user", self._results(made, limit))
            self._attach(made, limit)

    def _attach(self, made: list[Made], limit: int) -> None:
        self.out.add("user", shown_attachments(made, self._audience.inputs, limit))

    def _results(self, made: list[Made], limit: int) -> str:
        return "\n".join([RESULTS, *_result_lines(made, limit, self._redact)])

    def _redacted(self, content: Content) -> Content:
        if isinstance(content, str):
            return self._redact(content)
        blocks = [{"type": "text", "text": block} if isinstance(block, str) else block for block in content]
        return [b | {"text": self._redact(b["text"])} if isinstance(b.get("text"), str) else b for b in blocks]


def _result_lines(made: list[Made], limit: int, redact: Redactor) -> Iterator[str]:
    shown = made[-max(4, limit // 100) :]
    if len(shown) < len(made):
        yield f"[… {len(made) - len(shown):,} calls left out]"
    texts = [_text_of(result, redact) if result else "" for _, result in shown]
    for (call, result), text, share in zip(shown, texts, shares([*map(_length, texts)], limit), strict=True):
        arguments = marked(clip(redact(to_text(call["args"])), max(80, limit // 20)))
        outcome = " was not made" if not result else " failed" if result.status == "error" else ""
        yield f"{call['name']} {arguments}{outcome}: {marked(excerpt(text, max(share, 60))) if result else ''}"


def _text_of(result: ToolMessage, redact: Redactor) -> str:
    return redact.error(str(result.text)) if result.status == "error" else redact(str(result.text))
