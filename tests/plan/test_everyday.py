"""Short plans as models write them. Each must answer what CPython answers."""

# ruff: noqa: E501

import json

import pytest

from tests.helpers import execute, tool


def orders() -> list[dict]:
    """Every order."""
    return [
        {"id": 1, "who": "Ann Lee", "total": 19.99, "day": "2024-03-30", "tags": ["gift", "rush"], "note": None},
        {"id": 2, "who": "bob ray", "total": 5.0, "day": "2024-01-02", "tags": [], "note": "call 555-0101"},
        {"id": 3, "who": "Ann Lee", "total": 120.5, "day": "2024-03-31", "tags": ["rush"], "note": "a@example.org"},
    ]


def page(number: int) -> dict:
    """One page of items."""
    return {"items": [number * 10, number * 10 + 1], "next": number + 1 if number < 3 else None}


def read_log() -> str:
    """The log."""
    return "09:00 INFO started\n09:05 ERROR disk=93% host=db1\n09:07 ERROR disk=97% host=db2\n"


def settings_text() -> str:
    """The settings, as JSON."""
    return '{"retries": 3, "hosts": ["a", "b"], "limits": {"cpu": 0.5}}'


def price(item: str) -> float:
    """The price of an item."""
    if item == "ghost":
        raise ValueError("no such item")
    return len(item) * 1.25


TOOLS = [orders, page, read_log, settings_text, price]
PLANS = """
# running total
total: float = 0
for order in orders():
    if order["total"] < 10:
        continue
    total += order["total"]
answer([round(total, 2), f"{total:,.1f}", "%.2f of %s" % (total, "all"), f"{total=}", "{:>8.2f}".format(total)])

# pages
items, number = [], 1
while number is not None:
    found = page(number)
    items.extend(found["items"])
    number = found.get("next")
answer(items)

# fallback
prices = {}
for item in ["tea", "ghost", "coffee"]:
    try:
        prices[item] = price(item)
    except Exception as e:
        prices[item] = "no such item" in str(e)
answer(prices)

# helper with annotations
from typing import Any, Optional
def label(order: dict[str, Any], *, width: Optional[int] = 9) -> str:
    '''A name for the order.'''
    first, *rest = order["who"].title().split()
    return f"{first[0]}. {' '.join(rest):<{width}}|{order['id']!r:03}"
answer([label(o) for o in orders()] + [label(orders()[0], width=2)])

# star arguments
def total(*amounts, **extra):
    return sum(amounts) + sum(extra.values())
answer([total(*[1, 2], tax=3, **{"tip": 4}), list(zip(*[(1, "a"), (2, "b")]))])

# recursion
def flatten(value, prefix=""):
    if not isinstance(value, dict):
        return {prefix.rstrip("."): value}
    flat = {}
    for key, inner in value.items():
        flat.update(flatten(inner, f"{prefix}{key}."))
    return flat
answer(flatten({"a": {"b": 1, "c": {"d": page(1)}}}))

# match
out = []
for order in orders():
    match order:
        case {"tags": [], "id": number}:
            out.append(-number)
        case {"note": str() as note, **rest} if "@" in note:
            out.append(len(rest))
        case _:
            out.append(None)
answer(out)

# sorting
rows = orders()
rows.sort(key=lambda o: (o["who"].lower(), -o["total"]))
answer([[o["id"] for o in rows], sorted(["b", "A", "c"], key=str.lower, reverse=True), max(["a", "bb"], key=len)])

# bound methods as keys
costs = {item: price(item) for item in ("tea", "coffee")}
answer([max(costs, key=costs.get), list(map(str.strip, [" a "])), list(filter(None, [0, 1])), list(map(price, costs))])

# sets
seen, twice = set(), set()
for order in orders():
    for tag in order["tags"]:
        (twice if tag in seen else seen).add(tag)
answer([sorted(seen - twice), sorted(seen | {"x"}), seen >= twice, len(frozenset(seen)), sorted(page(1).keys() & {"next"})])

# search with else
for order in orders():
    if order["total"] > 1000:
        found = order
        break
else:
    found = None
answer([found, next((o["id"] for o in orders() if not o["tags"]), None)])

# own errors
def check(amount):
    if amount > 100:
        raise ValueError(f"{amount} is too much")
errors = []
for order in orders():
    try:
        check(order["total"])
        int(order["note"])
    except (TypeError, ValueError) as error:
        errors.append([isinstance(error, TypeError), str(error), error.args[0]])
answer(errors)

# the name of an error
try:
    page(1)["missing"]
except KeyError as e:
    answer([f"{type(e).__name__}: {e}", repr(e)])

# numbers and letters
answer([divmod(17, 5), 7 // -2, 2**-1, 5 & 3 | 8, 1 << 4, chr(ord("a") + 1), hex(255), bin(5), int("ff", 16), format(0.5, ".0%")])

# grid
grid = [[0] * 3 for _ in range(2)]
for i, row in enumerate(grid, start=1):
    row[i] = i
del grid[0][0]
answer([grid, dict.fromkeys("aba", 0), list(reversed(range(3))), list(range(10)[2:8:2])])

# json
import json
config = json.loads(settings_text())
config["hosts"].append("c")
answer([json.dumps(config, indent=2, sort_keys=True), json.dumps(config, separators=(",", ":"))])

# bad json
import json
from datetime import date
try:
    value = json.loads(read_log())
except json.JSONDecodeError:
    value = json.dumps({"day": date(2024, 1, 2)}, default=str)
answer([value])

# re groups
import re
out = []
for line in read_log().splitlines():
    if m := re.search(r"disk=(\\d+)% host=(?P<host>\\w+)", line):
        out.append([int(m.group(1)), m["host"], m.groups(), m.groupdict(), m.span(), m.start()])
answer(out)

# re compiled
import re
pattern = re.compile(r"^(\\d\\d):(\\d\\d) error", re.IGNORECASE | re.M)
answer([pattern.findall(read_log()), [m.end() for m in pattern.finditer(read_log())], bool(re.fullmatch("a+", "ab"))])

# re replacing
import re
text = re.sub(r"\\d+%", lambda m: str(int(m.group()[:-1]) / 100), read_log())
answer([text, re.sub(r"(\\w+)=(\\w+)", r"\\2:\\1", text, count=1), re.split(r"[,;]\\s*", "a, b;c"), re.escape("a.b c")])

# math
import math
answer([math.ceil(2.1), math.hypot(3, 4), round(math.sin(math.radians(30)), 3), math.pi, math.comb(5, 2), math.pow(2, 3)])

# math by name
from math import factorial, gcd, inf, isclose, log10, prod
answer([factorial(5), gcd(12, 18), min(inf, 3), isclose(0.1 + 0.2, 0.3), log10(1000), prod([2, 3])])

# statistics
import statistics as st
totals = [o["total"] for o in orders()]
answer([st.mean(totals), st.median(totals), st.stdev(totals), st.mode([1, 1, 2]), st.quantiles(totals), st.mean([1, 3])])

# dates
from datetime import date, datetime, timedelta
days = sorted(datetime.strptime(o["day"], "%Y-%m-%d").date() for o in orders())
due = days[-1].replace(day=1) - timedelta(days=1)
answer([(days[-1] - days[0]).days, due.isoformat(), due.strftime("%a %d %b"), f"{due:%Y}", due < date(2025, 1, 1)])

# the datetime module
import datetime
start = datetime.datetime.combine(datetime.date.fromisoformat("2024-01-31"), datetime.time(9, 30))
stamp = datetime.datetime.fromtimestamp(0, tz=datetime.timezone.utc)
answer([str(start + datetime.timedelta(hours=20)), stamp.isoformat(), start.isocalendar()[1], isinstance(start, datetime.date)])

# time zones
from datetime import datetime, timezone
from zoneinfo import ZoneInfo
meeting = datetime(2024, 3, 31, 9, tzinfo=ZoneInfo("Europe/Paris"))
answer([meeting.astimezone(timezone.utc).hour, meeting.utcoffset().total_seconds(), meeting.strftime("%H:%M %Z")])

# Counter
from collections import Counter
tags = Counter(tag for o in orders() for tag in o["tags"])
tags["new"] += 1
tags.update(["gift", "gift"])
answer([tags.most_common(2), tags["none"], dict(tags - Counter(rush=1)), tags.total()])

# defaultdict
from collections import defaultdict
ids, sums = defaultdict(list), defaultdict(lambda: defaultdict(float))
for o in orders():
    ids[o["who"]].append(o["id"])
    sums[o["who"]][o["day"][:7]] += o["total"]
answer([ids, sums])

# deque
from collections import deque
queue, seen = deque([1]), deque(maxlen=3)
while queue:
    found = page(queue.popleft())
    seen.extend(found["items"])
    if found["next"]:
        queue.append(found["next"])
answer(list(seen))

# OrderedDict
import collections
rows = collections.OrderedDict((o["id"], o["total"]) for o in orders())
rows.move_to_end(1)
answer([rows.popitem(last=False), list(rows.items())])

# groupby
from itertools import groupby
from operator import itemgetter
rows = sorted(orders(), key=itemgetter("who", "id"))
answer({who: [o["id"] for o in group] for who, group in groupby(rows, key=itemgetter("who"))})

# combinations
import itertools as it
answer([list(it.combinations("abc", 2)), list(it.product([0, 1], repeat=2)), list(it.permutations([1, 2])), list(it.pairwise("abc"))])

# chains
from itertools import accumulate, chain, zip_longest
tags = list(chain.from_iterable(o["tags"] for o in orders()))
answer([tags, list(chain([1], [2])), list(accumulate([1, 2, 3])), list(zip_longest("ab", [1], fillvalue=0))])

# endless iterators, cut short
from itertools import count, cycle, islice, takewhile
for number in count(1):
    if not page(number)["next"]:
        break
answer([number, list(islice(cycle("ab"), 3)), list(takewhile(lambda n: n < 3, count())), list(zip("ab", count()))])

# functools
import operator
from functools import cmp_to_key, partial, reduce
cents = partial(round, ndigits=2)
ranked = sorted([1, 3, 2], key=cmp_to_key(lambda a, b: b - a))
answer([cents(reduce(operator.add, (o["total"] for o in orders()))), reduce(lambda a, b: a * b, [2, 3], 1), ranked])

# operator
import operator
tests = {">": operator.gt, "==": operator.eq}
answer([tests[">"](price("tea"), 3), list(map(operator.mul, [1, 2], [3, 4])), operator.neg(1)])

# decimal
from decimal import ROUND_HALF_UP, Decimal
total = sum(Decimal(str(o["total"])) for o in orders()) * Decimal("1.075")
answer([str(total.quantize(Decimal("0.01"), rounding=ROUND_HALF_UP)), f"{total:.1f}", float(round(total, 1))])

# string
import string
clean = "Hi, you!".translate(str.maketrans("", "", string.punctuation))
answer([clean, string.ascii_uppercase[:3], string.capwords("a b"), string.Template("$who paid").substitute(who="Ann")])

# textwrap
import textwrap
answer([textwrap.shorten(read_log(), 30), textwrap.fill(read_log(), width=20), textwrap.indent(textwrap.dedent("  a"), "> ")])

# urls
import urllib.parse
from urllib.parse import parse_qs, urlencode, urljoin, urlparse
url = urlparse("https://example.org:8080/a/b?q=1&q=2")
answer([url.hostname, url.port, url.path, parse_qs(url.query), urlencode({"q": "a b"}), urljoin(url.geturl(), "c"), urllib.parse.quote("é/")])
""".strip().split("\n\n")


@pytest.mark.parametrize("plan", PLANS, ids=lambda plan: plan.partition("\n")[0][2:])
def test_everyday_python_gives_what_python_gives(plan):
    answers = []
    exec(plan, {function.__name__: function for function in TOOLS} | {"answer": answers.append})  # noqa: S102
    run = execute(plan, [tool(function, "read") for function in TOOLS])
    assert run["status"] == "ok", run["error"]
    assert json.dumps(json.loads(run["answer"])) == json.dumps(answers[0])
