"""Seeded programs, valid both as Python and as plans, on the tools of `world.py`.

A form has holes. `<n>`, `<l>`, `<d>`, `<c>` and `<i>` take a number, a list, a dict, a condition and an iterator.
`<N>`, `<L>` and `<D>` take a variable. `<p>` takes a number that changes nothing, since the parts of `parallel`
go on after one has failed. `<B>` takes a block, and `<LOOP>` one that may break. `@` makes a name unique.
"""

import random
import re
from textwrap import indent

_START = "a, b, k = 1, 2, 0\nxs, ys = [3, 1, 2], [5, 0]\nd = {1: 4, 2: 0}\ne = d\nit = iter(range(40))"
_END = "answer([a, b, xs, ys, sorted(d.items()), sorted(e.items()), xs is ys, next(it, -1)])"
_LEAVES = {
    "n": ["a", "b", "k", "0", "1", "2", "3", "7", "stock(a)", "stock(2)", "len(xs)"],
    "p": ["k", "k", "j", "j", "a", "1", "3"],
    "l": ["xs", "ys", "xs", "[1, 2]", "[4, 0, 3]", "rows(1)"],
    "d": ["d", "e", "{1: 2}"],
    "c": ["a < b", "xs", "stock(1) % 2", "k == 1", "stock(k) > 4"],
    "i": ["iter(xs)", "iter([2, 0, 1])", "reversed(ys)"],
    "N": ["a", "b"],
    "L": ["xs", "ys"],
    "D": ["d", "e"],
    "E": ["Exception", "Exception", "Exception", "ValueError", "LookupError", "(KeyError, ZeroDivisionError)"],
}
_FORMS = {
    "n": [
        *("stock(<n>)", "stock(<n>)", "get_price(<n>)", "record(<n>)['count']", "put(<n>, <n>)", "send_note(<n>)"),
        *("(<n> + <n>)", "(<n> - <n>)", "(<n> * <n> % 17)", "(<n> // <n>)", "(<n> if <c> else <n>)", "(<n> or <n>)"),
        *("(<n> and <n>)", "(<N> := <n>)", "len(<l>)", "sum(<l>)", "<l>[<n> % 2]", "max(<l>, default=<n>)"),
        *("(<L> or [0]).pop()", "(<L>.append(<n>) or <n>)", "<d>.get(<n>, <n>)", "<D>.setdefault(<n>, <n>)"),
        *(
            "<D>.pop(<n>, <n>)",
            "<d>[1]",
            "next(it, 0)",
            "next(<i>, <n>)",
            "sum(<i>)",
            "int(bool(<c>))",
            "<l>.count(<n>)",
        ),
        *("(lambda k, j=<n>: k + j + <n>)(<n>)", "min(<l> + [1], key=lambda j: stock(j) % 3)", "len(f'{<N>}-{<L>}')"),
        *("helper(<n>, <l>)", "helper(<n>)", "helper(ys=<l>, k=<n>)", "count(<n>)"),
    ],
    "p": ["stock(<p>)", "stock(<p>)", "(<p> + <p>)", "(<p> if stock(<p>) % 2 else <p>)", "len(rows(<p>))", "6 // <p>"],
    "l": [
        *("rows(<n>)", "rows(<n>)", "record(<n>)['tags']", "[<n>, <n>]", "(<l> + <l>)[:5]", "<l>[1:]", "<l>.copy()"),
        *("[*<l>[:3], <n>]", "sorted(set(<l>))", "list(<d>)", "list(<d>.values())", "list(<i>)", "(<l> or <l>)"),
        *("[<p> for j in list(<L>)]", "[<p> for j in rows(a) if <p> % 2]", "(<l> if <c> else <l>)"),
        *("[<p> for k in [1, 2] for j in rows(k)][:4]", "sorted(<l>, key=lambda j: -stock(j))"),
        *("[mark(j) for j in [a % 4, 1, b % 4]]", "[<L>.append(level(j)) or len(xs) for j in (0, 1)]"),
        *("parallel(<p> for j in list(<L>))", "parallel(mark(j) for j in sorted({a % 4, 1, b % 4}))"),
        *("parallel(mark(0), mark(2))", "[o['result'] or 0 for o in each(list(<L>), lambda j: <p>)]"),
        *("[o['result'] for o in each([0, 3], lambda j: <L>.append(mark(j)) or len(xs))]", "[<n> for _ in (0, 1)]"),
    ],
    "d": ["{<n>: <n>, <n>: <n>}", "{j: <p> for j in list(<L>)}", "dict(zip(<l>, <l>))", "(<d> | <d>)", "{**<d>}"],
    "c": [
        *("<n> < <n>", "<n> % 2 == 0", "<n> <= <n> < <n>", "<n> in <l>", "<n> not in <d>", "(not <c>)"),
        *("(<c> and <c>)", "(<c> or <c>)", "any(j > 3 for j in <i>)", "all(<i>)", "<l> == <l>", "<n> in <i>"),
    ],
    "i": [
        *("(stock(j) for j in <l>)", "(<p> for j in list(<L>) if <p> % 2)", "map(lambda j: stock(j) + a, <l>)"),
        *("filter(lambda j: get_price(j) % 2, <l>)", "(j + k for j, k in zip(<i>, <i>))", "iter(<l>)"),
        *("(j * k for j, k in enumerate(<i>))", "(tally(j) for j in [1, 1, 1])", "map(count, <l>)"),
    ],
}
_SIMPLE = [
    *("<N> = <n>", "<N> = <n>", "<N> += <n>", "<N>: int = <n>", "a, b = <n>, <n>", "a = b = <n>", "<L> = <l>"),
    *("<D> = <d>", "xs, ys = ys, xs", "ys = xs", "<N>, *<L> = [<n>] + <l>", "<L> += <l>[:2]", "<L>[0] = <n>"),
    *("<L>[-1] += <n>", "<L>[1:] = <l>[:3]", "<D>[<n>] = <n>", "<D>[1] += <n>", "del <L>[:1]", "del <D>[2]"),
    *("<L>.append(<n>)", "<L>.append(<n>)", "<L>.extend(<l>[:2])", "<L>.insert(<n>, <n>)", "<L>.reverse()"),
    *("<L>.sort()", "<L>.sort(key=lambda j: level(j))", "<D>.update(<d>)", "<D> |= <d>", "(<l>).clear()"),
    *("put(<n>, <n>)", "put(<n>, <n>)", "put(k, a)", "put(1, 1)", "send_note(<n>)", "store(<l>)", "store(<L>)"),
    *("it = <i>", "helper(<n>, <L>)", "assert <c> or <c>, 'no'", "print(<n>)"),
    "box@ = {'in': <L>}\nbox@['in'].append(<n>)",
    "got@ = rows(1)\ngot@.append(<n>)\nstore(got@ + rows(1))",
    "seen@ = set(<l>)\nseen@.add(<n>)\nseen@.discard(<n>)\n<L> = sorted(seen@)",
    "late@ = [lambda: j + a for j in range(2)]\n<N> = <n>\n<N> = late@[0]()",
    "gone@ = <n>\n<N> = gone@\ndel gone@",
]
_COMPOUND = [
    *("if <c>:\n<B>", "if <c>:\n<B>\nelse:\n<B>", "if <c>:\n<B>\nelif <c>:\n<B>\nelse:\n<B>"),
    *("if (\n    <c>\n    and <c>\n):\n<B>", "if <c>:\n    <EXIT>", "if <c>:\n    <EXIT>"),
    *("for k in <l>:\n<LOOP>", "for k in range(3):\n<LOOP>", "for k in <l>:\n<LOOP>\nelse:\n<B>"),
    *("for k in <i>:\n<LOOP>", "for k, <N> in enumerate(<l>):\n<LOOP>", "for k, <N> in list(<d>.items()):\n<LOOP>"),
    "turn@ = 0\nwhile turn@ < 3 and <c>:\n    turn@ += 1\n<LOOP>\nelse:\n<B>",
    "turn@ = 0\nwhile True:\n    if (turn@ := turn@ + 1) > 2:\n        break\n<LOOP>",
    *("try:\n<B>\nexcept <E>:\n<B>", "try:\n<B>\nfinally:\n<B>", "try:\n<B>\nexcept <E>:\n<B>\n    raise"),
    "try:\n<B>\nexcept <E>:\n<B>\nexcept Exception as error:\n<B>\nelse:\n<B>\nfinally:\n<B>",
    "match <n> % 4:\n    case 0 | 1:\n    <B>\n    case <N> if <c>:\n    <B>\n    case _:\n    <B>",
    "match <l>:\n    case []:\n    <B>\n    case [1, *_] | [_]:\n    <B>\n    case [<N>, *<L>]:\n    <B>",
    "match record(<n>):\n    case {'count': 3}:\n    <B>\n    case {'count': int(<N>), 'tags': [_, *_]}:\n    <B>",
]
_COUNTERS = [
    "def count(by):\n    global b\n    b += by % 3\n    return b",
    "def count(by, seen=[]):\n    seen.append(by)\n    return len(seen)",
    "def count(by):\n    return 0 if by % 4 == 0 else stock(by) + count(by % 4 - 1)",
    "def counter(total):\n    def add(by):\n        nonlocal total\n        total += level(by)\n        return total\n"
    "    return add\ncount = counter(1)",
]
_HELPERS = [
    "def helper(k, ys=[1]):\n    a, b, xs, d, e, it = k, 1, [k], {1: k}, {}, iter(ys)\n<B>\n    return <n>",
    "def helper(k, ys=xs):\n    global a, b, xs, d, e, it\n<B>\n    return <n>",
]
_HOLE = re.compile(r"( *)<(B|LOOP)>|<(\w+)>")


class _Writer:
    def __init__(self, seed):
        self.chance, self.names, self.in_helper = random.Random(seed), 0, False
        # Each program has few of the forms, so that those meet each other often.
        self.kept = self.chance.choice([0.15, 0.3, 1])
        self.forms = {kind: self.some(forms) for kind, forms in _FORMS.items()}
        self.simple, self.compound = [*self.some(_SIMPLE), "put(<n>, <n>)"], self.some(_COMPOUND)

    def some(self, forms):
        return self.chance.sample(forms, max(3, int(len(forms) * self.kept)))

    def choose(self, forms, is_iterable=False):
        def is_legal(form):
            if self.in_helper and ("helper(" in form or ": int" in form):
                return False
            return not (is_iterable and ":=" in form)

        return self.chance.choice([form for form in forms if is_legal(form)] or forms[:1])

    def expression(self, kind, depth, is_iterable):
        is_leaf = kind not in self.forms or depth <= 0 or self.chance.random() < 0.35
        form = self.choose(_LEAVES[kind] if is_leaf else self.forms[kind], is_iterable)
        is_iterable = is_iterable or " for " in form or "lambda" in form
        return _HOLE.sub(lambda hole: self.expression(hole[3], depth - 1, is_iterable), form)

    def fill(self, form, depth, in_loop):
        def filling(hole):
            if hole[2]:
                return indent(self.block(depth - 1, in_loop or hole[2] == "LOOP"), hole[1] + "    ")
            if hole[3] == "EXIT":
                exits = ["raise ValueError('stop')", "return <n>" if self.in_helper else "answer([<n>, <l>])"]
                return self.fill(self.chance.choice(exits + ["break", "continue"] * 2 * in_loop), 0, in_loop)
            return self.expression(hole[3], self.chance.randrange(3), False)

        self.names += 1
        return _HOLE.sub(filling, form.replace("@", str(self.names)))

    def statement(self, depth, in_loop=False):
        is_compound = depth > 0 and self.chance.random() < 0.5
        return self.fill(self.choose(self.compound if is_compound else self.simple), depth, in_loop)

    def block(self, depth, in_loop):
        return "\n".join(self.statement(depth, in_loop) for _ in range(self.chance.randint(1, 3)))

    def program(self):
        self.in_helper = True
        helper = self.fill(self.chance.choice(_HELPERS), 2, False)
        self.in_helper = False
        body = "\n".join(self.statement(2) for _ in range(self.chance.randint(2, 6)))
        body = f"{helper}\n{body}" if "helper(" in body else body
        body = f"{self.chance.choice(_COUNTERS)}\n{body}" if re.search(r"(?<![.'])count", body) else body
        return f"{_START}\n{body}\n{_END}\n"


def program(seed):
    return _Writer(seed).program()
