"""Ways in which a plan can pass a value on. Each takes the text `IN`, and leaves a text in `OUT`.

Any other name that ends in an underscore is its own. `wait(x)` gives `x` back, and may be a tool.
"""

import re

CARRYING = {
    "function": "def f_(x):\n    return wait(x)\nOUT = f_(IN)",
    "keywords": "def f_(*rest, **named):\n    return named['x']\nOUT = f_(wait(1), **{'x': IN})",
    "default": "def f_(x=IN):\n    wait(1)\n    return x\nOUT = f_()",
    "closure": "def f_(x):\n    return lambda: x\ng_ = f_(IN)\nwait(1)\nOUT = g_()",
    "late closure": "x_ = 'a'\nf_ = lambda: x_\nx_ = IN\nOUT = f_()",
    "nonlocal": "def f_(x):\n    def g():\n        nonlocal x\n        x = IN\n    g()\n    return x\nOUT = f_(1)",
    "global": "OUT = ''\ndef f_():\n    global OUT\n    OUT = IN\n    wait(1)\nf_()",
    "partial": "import functools\nf_ = functools.partial(lambda x, y: x, IN)\nOUT = f_(wait(1))",
    "finally": "def f_():\n    try:\n        return IN\n    finally:\n        wait(1)\nOUT = f_()",
    "alias": "a_ = []\nb_ = a_\nb_.append(IN)\nwait(1)\nOUT = a_[0]",
    "nested alias": "a_ = {}\nb_ = [(a_,)]\na_['k'] = IN\nOUT = b_[0][0]['k']",
    "changed argument": "a_ = []\ndef f_(x):\n    x += [IN, wait('')]\nf_(a_)\nOUT = ''.join(a_)",
    "bound method": "a_ = set()\nf_ = a_.add\nf_(IN)\nOUT = min(a_)",
    "view": "a_ = {}\nb_ = a_.keys()\na_[IN] = wait(1)\nOUT = list(b_)[0]",
    "copy": "import copy\na_ = []\nb_ = [a_]\na_.append(IN)\nOUT = copy.deepcopy(b_)[0][0]",
    "dumps": "a_ = []\nb_ = [a_]\na_.append(IN)\nOUT = json.dumps(b_)[3:-3]",
    "spread": "import operator\na_ = []\nb_ = [a_]\na_.append(IN)\nOUT = operator.itemgetter(0)(*b_)",
    "unpacking": "a_ = []\nb_ = [a_]\na_.append(IN)\n[[OUT]] = b_",
    "defaultdict": "a_ = defaultdict(list)\nb_ = a_['k']\na_['k'].append(IN)\nOUT = b_[0]",
    "buffer": "import io\na_ = io.StringIO()\na_.write(IN)\nOUT = a_.getvalue()",
    "json text": "a_ = echo(str({'k': [1]}))\nb_ = a_['k']\nb_[0] = IN\nOUT = json.loads(str(a_))['k'][0]",
    "comprehension": "OUT = [wait(x) for x in ['a', IN]][1]",
    "dict comprehension": "OUT = {k: x for k in [wait(1)] for x in [IN]}[1]",
    "walrus": "[(OUT := x) for x in [IN] if wait(1)]",
    "generator": "a_ = []\ng_ = (wait(x) for x in a_)\na_.append(IN)\nOUT = next(g_)",
    "zip": "a_ = ['a']\ng_ = zip(a_, [1])\na_[0] = IN\nOUT = next(g_)[0]",
    "map": "OUT = list(map(lambda x: wait(x) + IN, ['', 'a']))[0]",
    "sorted": "OUT = sorted([IN], key=wait)[0]",
    "reduce": "import functools\nOUT = functools.reduce(lambda x, y: x + (wait('') if y else IN), [0, 1, 2], '')",
    "substitution": "OUT = re.sub('[ab]', lambda m: IN if m[0] == 'a' else wait(''), 'ab')",
    "each": "OUT = each([0, 1], lambda x: wait('a') if x else IN)[0]['result']",
    "parallel": "OUT, a_ = parallel(wait(IN), wait(1))",
    "parallel turns": "OUT = parallel(wait(x) for x in [IN, 'a'])[0]",
    "loop": "OUT = ''\nfor x_ in [IN, '']:\n    OUT += x_\n    wait(1)",
    "exception": "try:\n    int(IN)\nexcept ValueError as e_:\n    wait(1)\n    OUT = str(e_)",
    "failed row": "def f_(x):\n    raise ValueError(IN)\nOUT = each([1], f_)[0]['error']",
    "match": "match [IN, wait(1)]:\n    case [x_, 1]:\n        OUT = x_",
    "tool": "OUT = echo(IN)",
}

# Each comes twice: with a `TEST` that holds, and with one that does not.
DECIDING = {
    "branch": "OUT = 'a'\nif TEST:\n    OUT = wait('b')",
    "conditional": "OUT = 'b' if TEST else wait('a')",
    "change in a branch": "a_ = ['a']\nb_ = a_\nif TEST:\n    b_[0] = 'b'\nOUT = a_[0]",
    "change inside": "a_ = ['a']\nb_ = {'k': a_}\nif TEST:\n    b_['k'][0] = 'b'\nOUT = a_[0]",
    "call in a branch": "a_ = ['a']\ndef f_():\n    a_.append(wait('b'))\nif TEST:\n    f_()\nOUT = a_[-1]",
    "changed argument": "a_ = ['a']\ndef f_(x):\n    x.append('b')\nif TEST:\n    f_(a_)\nOUT = a_[-1]",
    "handlers": "a_ = ['a']\nb_ = {True: lambda: a_.append('b'), False: lambda: 0}\nb_[TEST]()\nOUT = a_[-1]",
    "and": "a_ = ['a']\nTEST and a_.append('b')\nOUT = a_[-1]",
    "filter": "a_ = ['a']\n[a_.append(x) for x in 'b' if TEST]\nOUT = a_[-1]",
    "turns of a comprehension": "a_ = ['a']\n[a_.append('b') for x in range(TEST)]\nOUT = a_[-1]",
    "turns": "OUT = 'a'\nfor x_ in range(TEST):\n    OUT = wait('b')",
    "rows": "a_ = ['a']\neach(range(TEST), lambda x: a_.append('b'))\nOUT = a_[-1]",
    "while": "OUT = 'a'\nwhile OUT == 'a' and TEST:\n    OUT = wait('b')",
    "break": "OUT = 'a'\nfor x_ in 'b':\n    if TEST:\n        break\n    OUT = wait(x_)",
    "return": "def f_():\n    if TEST:\n        return 'b'\n    wait(1)\n    return 'a'\nOUT = f_()",
    "early return": "a_ = ['a']\ndef f_():\n    if TEST:\n        return\n    a_.append('b')\nf_()\nOUT = a_[-1]",
    "failure": "try:\n    1 / TEST\n    OUT = wait('b')\nexcept ZeroDivisionError:\n    OUT = 'a'",
    "no handler ran": "OUT = 'b'\ntry:\n    1 / TEST\nexcept ZeroDivisionError:\n    OUT = 'a'",
    "attempt": "a_ = ['a']\nattempt(1 / TEST, a_.append('b'))\nOUT = a_[-1]",
    "iterator": "g_ = iter('ab')\nif TEST:\n    next(g_)\nOUT = next(g_)",
    "slice of an iterator": "import itertools\ng_ = iter('ab')\nlist(itertools.islice(g_, int(TEST)))\nOUT = next(g_)",
    "any": "a_ = [1]\nb_ = [a_]\na_ *= TEST\nOUT = 'b' if any(b_) else 'a'",
    "case": "OUT = 'a'\na_ = []\nb_ = [a_]\na_.append(TEST)\nmatch b_:\n    case [[True]]:\n        OUT = 'b'",
    "order": "OUT = sorted('ab', key=lambda x: (x == 'a') == TEST)[0]",
}
ROUTES = CARRYING | {
    f"{name}, {holds}": text.replace("TEST", f"(len(IN) {sign} 0)")
    for name, text in DECIDING.items()
    for holds, sign in (("true", ">"), ("false", "<"))
}


def route(name, given, number=0):
    """Its text, which reads the variable `given`, and the variable that it leaves."""
    text = re.sub(r"\b([a-z])_\b", rf"\g<1>{number}", ROUTES[name])
    return text.replace("IN", given).replace("OUT", f"out{number}"), f"out{number}"
