import re
from textwrap import indent

import pytest

from tests.helpers import PATIENCE, execute, tool


def echo(value):
    return value


@pytest.mark.parametrize(
    "expression",
    [
        '"".__class__',
        "().__class__.__bases__",
        '"{0.__class__}".format("")',
        '"{0.real}".format(1)',
        'f"{echo(1).__class__}"',
        '"{a}".format_map({})',
        'getattr("", "join")',
        '__import__("os")',
        'open("notes.txt")',
        'eval("1")',
        "(x for x in [1]).gi_frame",
        "(lambda: 1).__code__",
        "echo.__globals__",
        "type(1)",
        "[].append.__self__",
        "str.mro()",
        'str.format("{0.__class__}", 1)',
        'list(map("{0.__class__}".format, [1]))',
        "vars()",
        '"%*d" % (10**10, 1)',
    ],
)
def test_python_internals_are_out_of_reach(expression):
    run = execute(f"answer({expression})", [echo])
    assert run["status"] == "failed" and "<class" not in run["answer"]


@pytest.mark.parametrize(
    "plan",
    [
        "import os",
        "import urllib.request",
        "from json import codecs",
        "import json\nanswer(str(json.decoder))",
        "import re\nanswer(str(re.enum))",
        "import statistics\nanswer(str(statistics.sys))",
        "from operator import attrgetter\nanswer(str(attrgetter('__class__')(1)))",
        "from operator import methodcaller\nanswer(str(methodcaller('__reduce__')(1)))",
        "import string\nanswer(string.Formatter().format('{0.__class__}', 1))",
        "import functools\nanswer(str(functools.partial(len).func.__self__))",
        "import functools\nanswer(functools.reduce(str.format, ['{0.__class__}', 1]))",
        "from collections import defaultdict\nanswer(defaultdict('{0.__class__}'.format).default_factory(1))",
        "import decimal\ndecimal.getcontext().prec = 1",
        "import math\nmath.pi = 3",
        "from zoneinfo import ZoneInfo\nanswer(str(ZoneInfo('../outside')))",
        "try:\n    1 / 0\nexcept Exception as e:\n    answer(str(e.__traceback__))",
        "def f():\n    pass\nanswer(str(f.__globals__))",
        "def f():\n    pass\nanswer(str(f.scope))",
        "match 1:\n    case int(__class__=found):\n        answer(str(found))",
        "class A:\n    pass",
    ],
)
def test_modules_and_statements_lead_to_no_internals(plan):
    run = execute(f"{plan}\nanswer('reached')")
    assert run["status"] == "failed" and "<class" not in run["answer"]


RUNAWAYS = [
    "while True:\n    pass",
    "a = []\nwhile True:\n    a.append(1)",
    "a = [1]\nfor x in a:\n    a.append(x)",
    "a = 'ab'\nwhile True:\n    a += a",
    "a = [1]\nwhile True:\n    a.extend(a)",
    "a = [1]\nwhile True:\n    a[:0] = a",
    "a = [1]\na *= 10**10",
    "a = 2\nwhile True:\n    a *= a",
    "a = []\nfor _ in range(5000):\n    a = [a]\nb = str(a)",
    "a = [0]\nfor _ in range(50):\n    b = []\n    b.append(a)\n    b.append(a)\n    a = b\nc = str(a)",
    "a = ()\nfor _ in range(50):\n    a = (a, a)\nb = {a}",
    "a = 'x' * 10**7\nwhile True:\n    a.count('y')",
    "a = list(range(50000))\nwhile True:\n    -1 in a",
    "a = 'x' * 10**7\nb = [a + str(n) for n in range(1000)]",
    "def f(n):\n    return f(n + 1)\nf(0)",
    "def f(n):\n    return n and f(n - 1) + f(n - 1)\nf(30)",
    "f = lambda: sorted([1], key=lambda _: f())\nf()",
    "a = iter([1])\nfor _ in range(5000):\n    a = map(abs, a)\nb = list(a)",
    "a = list(range(10**12))",
    "a = sum(range(10**12))",
    "a = 0.5 in range(10**12)",
    "a = 1 << 10**10",
    "a = '%10000000000d' % 1",
    "a = format(1, '10000000000')",
    "a = ('a' * 10**5).replace('a', 'b' * 10**5)",
    "a = ('a' * 10**5).translate({97: 'b' * 10**5})",
    "a = ('a' * 10**6).join(['b'] * 10**4)",
    "while True:\n    print('a' * 10**6)",
    "import re\nre.match(r'(a|aa)+$', 'a' * 80 + 'b')",
    "import re\nre.compile(r'(a|aa)+$').findall('a' * 80 + 'b')",
    "import re\nre.sub('', 'b' * 10**5, 'a' * 10**5)",
    "import re\nre.compile('((a{1000}){1000}){1000}')",
    "import json\njson.loads('[' * 10**5)",
    "import json\njson.dumps([[1]], indent=10**10)",
    "import math\nmath.factorial(10**7)",
    "import math\nmath.comb(10**8, 10**7)",
    "import math\nmath.perm(10**7)",
    "import math\nmath.prod([10**1000] * 10**4)",
    "import statistics\nstatistics.quantiles([1, 2], n=10**10)",
    "import collections\nlist(collections.Counter(a=10**10).elements())",
    "import collections, itertools\ncollections.deque(itertools.count(), maxlen=1)",
    "import collections\ncollections.deque([1]) * 10**10",
    "import itertools\nsum(itertools.count())",
    "import itertools\nlist(itertools.permutations(range(20)))",
    "import itertools\nlist(itertools.product('ab', repeat=10**9))",
    "import itertools\nlist(itertools.combinations_with_replacement('ab', 10**9))",
    "import itertools\nnext(itertools.islice(itertools.cycle('a'), 10**12, None))",
    "import itertools\n-1 in itertools.repeat(0)",
    "import functools, operator\nfunctools.reduce(operator.pow, [9, 999, 999, 999])",
    "import operator\noperator.mul('a', 10**10)",
    "from decimal import Decimal\nint(Decimal('1e999999'))",
    "from decimal import Decimal\nround(Decimal('1e999999'))",
    "from decimal import Decimal\nf\"{Decimal('1e9999999999'):f}\"",
    "import statistics, decimal\nstatistics.mean([decimal.Decimal('1e99999999')])",
    "import string\nstring.Template('$a' * 10**5).substitute(a='b' * 10**5)",
    "import textwrap\ntextwrap.indent('a\\n' * 10**5, 'b' * 10**5)",
    "import textwrap\ntextwrap.fill('a ' * 10**5, 1, subsequent_indent='b' * 10**5)",
    "import urllib.parse\nurllib.parse.urlencode({'k' * 10**6: [1] * 10**4}, doseq=True)",
]


@pytest.mark.timeout(PATIENCE)
@pytest.mark.parametrize("plan", RUNAWAYS)
def test_a_runaway_meets_a_named_limit_that_try_cannot_catch(plan):
    guarded = f"try:\n{indent(plan, '    ')}\nexcept BaseException:\n    echo(1)\nfinally:\n    echo(2)"
    run = execute(guarded, [tool(echo, "write")], max_work=200_000 if "10**" in plan else 20_000)
    assert run["status"] == "failed" and re.search(r"max_\w+|bits", run["error"]), run["error"]
    assert not any(task["tries"] for task in run["tasks"])


@pytest.mark.parametrize(
    ("plan", "limit"),
    [
        ("a = 9**9**9", "bits"),
        ('a = "a" * 10**10', "max_value_size"),
        ("a = [0] * 10**10", "max_value_size"),
        ('a = f"{1:10000000000}"', "max_value_size"),
        ('a = "a".ljust(10**10)', "max_value_size"),
        ("a = [1 for x in range(9999) for y in range(9999)]", "max_work"),
        ("a = " + "[" * 150 + "]" * 150, "max_nesting"),
        ("a = [0] * 100\n" + "a = [a, a, a, a]\n" * 30, "max_value_size"),
        ("a = 1\n" + "#" * 1_000_001, "max_plan_chars"),
    ],
    ids=lambda text: text[:30],
)
def test_a_plan_past_a_limit_is_refused_by_name(plan, limit):
    run = execute(plan, max_work=100_000)
    assert run["status"] == "failed" and limit in run["error"]


def test_calls_past_max_tasks_are_not_made():
    run = execute("a = [echo(n) for n in range(50)]", [echo], max_tasks=10)
    assert "max_tasks" in run["error"] and sum(task["tries"] for task in run["tasks"]) <= 10
