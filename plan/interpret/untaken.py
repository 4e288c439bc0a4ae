"""A branch that is not taken decides values too: after `if verdict: to = "bob"`, `to` depends on it either way."""

from collections import deque
from typing import Any

from ..provenance.labels import Label
from ..values import as_data
from .footprint import Footprint
from .limits import viewed
from .lookahead import Lookahead, items_in, values_read
from .scopes import Closure, Generator, Partial, Scope, Stream


class Untaken:
    """Gives a label to all that some code might have changed, whether or not it did."""

    def __init__(self, look: Lookahead, label: Label) -> None:
        self.may_stop = False
        """Whether the code might have raised, or ended the plan."""
        self._look = look
        self._label = label
        self._seen: set[int] = set()
        self._mutates_arguments = False

    def mark(self, code: Footprint, scope: Scope) -> None:
        self.may_stop |= "stop" in code.exits
        self._mutates_arguments |= code.mutates_arguments
        values = values_read(code, scope)
        self._use(values)
        for value in values if self._mutates_arguments else ():
            self._change(value, inside=True)
        for name, inside in code.mutates:
            self._change(scope.find(name), inside=inside)
        for name in code.assigns:
            labels = self._look.touch(scope.holder(name).labels)
            labels[name] = labels.get(name, 0) | self._label

    def _use(self, values: list[Any]) -> None:
        """Follows the functions that might have run, and the iterators that might have moved on."""
        for value in values:
            if id(value) in self._seen:
                continue
            self._seen.add(id(value))
            if isinstance(value, Stream | Generator):
                self._look.touch(vars(value))["label"] |= self._label
            if isinstance(value, Closure):
                self.mark(self._look.footprint_of_a_call(value), value.scope)
            elif isinstance(value, Generator):
                self._use([source for source, _ in value.loops])
                self.mark(self._look.footprint(value.node), value.scope)
            elif isinstance(value, Stream):
                self._use([*value.parts])
            elif isinstance(value, Partial):
                self._use([value.function, *value.args])
                for owner in value.args:
                    self._change(owner, inside=False)

    def _change(self, value: Any, *, inside: bool) -> None:
        data = as_data(viewed(value))
        if not isinstance(data, list | dict | set | deque | tuple):
            return
        if not isinstance(data, tuple):
            self._look.flow.add(data, self._label, is_ahead=self._look.is_ahead)
        if inside and id(data) not in self._look.marked_throughout:
            self._look.touch(self._look.marked_throughout)[id(data)] = data
            for item in items_in(data):
                self._change(item, inside=True)
