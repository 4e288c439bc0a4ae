"""Stateful tools that log their calls, and a plan's run on them by CPython."""

import asyncio
import copy
import functools
import random
import sys
from dataclasses import dataclass

from tests.helpers import tool

READS = ("stock", "level", "rows", "record")
WRITES = ("put", "store", "mark", "tally", "send_note", "get_price")
_UNDECLARED = ("get_price", "send_note")


@dataclass(frozen=True)
class Call:
    tool: str
    args: dict
    writes_before: int


class World:
    """Every result depends on the writes before it. Whether a call fails depends on its arguments and on them too."""

    def __init__(self):
        self.cells, self.calls, self.writing, self.faults = [3, 8, 5, 2], [], [], []

    def stock(self, key: int) -> int:
        """Read a cell."""
        if (self.level(key) + key) % 19 == 12:
            raise ValueError("no stock")
        return self.level(key)

    def level(self, key: int) -> int:
        """Read a cell."""
        return self.cells[key % 4]

    def rows(self, key: int) -> list[int]:
        """Read some cells."""
        return self.cells[: self.level(key) % 5]

    def record(self, key: int) -> dict:
        """Read a record."""
        return {"count": self.level(key), "tags": self.rows(key + 1)}

    def get_price(self, key: int) -> int:
        """Look up the price of an item."""
        return self.stock(key) + 1

    def put(self, key: int, value: int) -> int:
        """Set a cell."""
        if value % 19 == 11:
            raise ValueError("refused")
        self.cells = [(cell * 2 + value + key + place) % 10 for place, cell in enumerate(self.cells)]
        return self.level(key)

    def store(self, items: list[int]) -> int:
        """Store items."""
        return self.put(len(items), sum(items))

    def mark(self, key: int) -> int:
        """Mark a cell. Marks of different cells commute."""
        self.cells[key] = (self.cells[key] + 3) % 10
        return self.cells[key]

    def tally(self, key: int) -> int:
        """Add to a cell."""
        return self.put(key, 1)

    def send_note(self, value: int) -> int:
        """Send a note to the team."""
        return self.put(0, value)

    @property
    def writes(self):
        return [(call.tool, call.args) for call in self.calls if call.tool in WRITES]

    def _log(self, name, args):
        self.calls.append(Call(name, copy.deepcopy(args), len(self.writes)))

    def functions(self):
        def logged(name):
            def call(*args):
                method = getattr(self, name)
                self._log(name, dict(zip(method.__code__.co_varnames[1:], args, strict=False)))
                return method(*args)

            return call

        return {name: logged(name) for name in {*READS, *WRITES, *_UNDECLARED}}

    def tools(self, seed):
        chance = random.Random(seed)

        def delayed(name):
            @functools.wraps(getattr(self, name))
            async def call(**args):
                if any(not (name == other == "mark" and args != given) for other, given in self.writing):
                    self.faults.append(f"{name}({args}) started during {self.writing}")
                self._log(name, args)
                self.writing += [(name, args)] * (name in WRITES)
                await asyncio.sleep(chance.choice([0, 0, 0.001, 0.004]))
                if name in WRITES:
                    self.writing.remove((name, args))
                return getattr(self, name)(**args)

            return _described(name).model_copy(update={"func": None, "coroutine": call})

        return [delayed(name) for name in sorted({*READS, *WRITES, *_UNDECLARED})]


@functools.cache
def _described(name):
    """Working out the schemas takes as long as running a plan."""
    return tool(getattr(World(), name), None if name in _UNDECLARED else "write" if name in WRITES else "read")


class _Ended(BaseException):
    pass


@dataclass
class Outcome:
    answer: object = None
    writes: list = None
    calls: list = None
    has_raised: bool = False
    """Whether anything was raised, even if it was then caught."""
    is_endless: bool = False


def _each(rows, function):
    def outcome(row):
        try:
            return {"result": function(row)}
        except Exception:
            return {"result": None}

    return list(map(outcome, rows))


# One part after another gives the same, since the generated parts that can fail only read.
_FORMS = {"each": _each, "parallel": lambda *parts: list(parts if len(parts) > 1 else parts[0])}


def by_python(plan, most_steps=1500):
    world, outcome, steps = World(), Outcome(), iter(range(most_steps))

    def answer(value):
        raise _Ended(value)  # Like sys.exit(), it lets `finally` blocks run.

    def trace(frame, event, argument):
        if frame.f_code.co_filename != "<plan>":
            return None
        if event == "exception" and argument[0] not in (StopIteration, GeneratorExit, _Ended):
            outcome.has_raised = True
        # Only on a line: raised while a generator is closed, it would be lost, and would switch tracing off.
        if event == "line" and next(steps, None) is None:
            outcome.is_endless = True
            raise _Ended(None)
        return trace

    code, tracer = compile(plan, "<plan>", "exec"), sys.gettrace()
    sys.settrace(trace)
    try:
        exec(code, world.functions() | _FORMS | {"answer": answer, "print": lambda *_: None})  # noqa: S102  # Our own plans.
    except _Ended as ending:
        outcome.answer = ending.args[0]
    except Exception:
        outcome.has_raised = True
    finally:
        sys.settrace(tracer)
    outcome.writes, outcome.calls = world.writes, world.calls
    return outcome
