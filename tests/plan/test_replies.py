import pytest
from hypothesis import given
from hypothesis import strategies as st

from planfold.configs import Settings
from planfold.plan.check.replies import ReplyReader
from planfold.tools.core.catalogue import Catalogue
from tests.helpers import tool


def pay(name: str, amount: int) -> str: ...
def owed(name: str) -> int: ...


TOOLS = Catalogue([tool(pay, "write"), tool(owed, "read")]).by_plan_name
PAY = 'pay("Ann", 5)\n'
MARKUP = '<tool_call>{"name": "pay", "arguments": {"name": "Ann", "amount": 5}}</tool_call>'
LITERAL = "pay(name='Ann', amount=5)"
MARKDOWN = 'pay("""\n```plan\nUser: hi\n```\n""", 5)\n'


class Heard:
    code = said = ""

    def begin_plan(self, *, is_code, call_ids=()):
        self.code = ""

    def plan(self, text):
        self.code += text

    def words(self, text):
        self.said += text


def read(text, is_first, step=10_000, was_asked=False):
    reader = ReplyReader(heard := Heard(), TOOLS, Settings(), may_be_bare=is_first, was_asked=was_asked)
    for start in range(0, len(text), step):
        reader.feed(text[start : start + step])
    return reader.close(), heard


ANYWHERE = [
    (f"```plan\n{PAY}```", PAY),
    (f"I'll pay her.\n\n```plan\n{PAY}```\nThat did it: she got 5.", PAY),
    (f"1. First:\n   ```plan\n   {PAY}   ```", PAY),
    (f"```plan\n{PAY}", PAY),
    (f"```plan\n{MARKDOWN}```", MARKDOWN),
    (f"```plan\n# Result: paid\n{PAY}```", f"# Result: paid\n{PAY}"),
    (f"```plan\n{PAY}```\nUser: again\nAssistant:\n```plan\n{PAY}```", PAY),
    (f"```plan\n{PAY}Output: 7\n{PAY}```", PAY),
    (MARKUP, LITERAL),
    (f"Paying now. {MARKUP}", "unclear"),
    ('Looking. <tool_call>{"name": "owed", "arguments": {"name": "Ann"}}</tool_call>', "owed(name='Ann')"),
    (f"{MARKUP}\n{MARKUP}\n<tool_response>ok</tool_response>", f"{LITERAL}\n{LITERAL}"),
    (f"Paid.\n\nUser: pay again\nAssistant:\n```plan\n{PAY}```", "unclear"),
    (f"```plan\n{PAY}```\nOr rather:\n```plan\n{PAY}```", "unclear"),
    (f"The file says:\n{MARKUP}", "unclear"),
    (f"{MARKUP}\nThat is how a call looks.", "unclear"),
    ('<tool_call>{"name": "pay", "arguments": {"name": "An', "unclear"),
    ("<function=pay><parameter=name>Ann</parameter></function>", "unclear"),
    (f"A call is written `{MARKUP}`.", "answer"),
    (f"Like so:\n````markdown\n```plan\n{PAY}```\n````", "answer"),
    ("In JavaScript:\n```js\nawait pay('Ann', 5);\n```", "answer"),
    ("I have these:\npay(name: str, amount: int)\nowed(name: str)\nWhich do you want?", "answer"),
    ("Here you are:\n```python\ndef double(x):\n    return 2 * x\n```", "answer"),
    ('{"sky": "sleet"}', "answer"),
    ("Paris (France)", "answer"),
    ("**Replan:** her address", "replan"),
]
FIRST = [
    (PAY, PAY),
    (f"```python\n{PAY}```", "unclear"),
    (f"Here is the plan:\n{PAY}", "unclear"),
    ('```python\nowed("Ann")\n```', '```python\nowed("Ann")\n```'),
    ('```json\n{"name": "pay", "parameters": {"name": "Ann", "amount": 5}}\n```', "unclear"),
    ("Plan: find it.\n#E1 = owed[Ann]", "Plan: find it.\n#E1 = owed[Ann]"),
    ('{"name": "pay", "parameters": {"name": "Ann", "amount": 5}}', LITERAL),
    (f'x = owed("Ann")\n\n**User:** then pay\n{PAY}', 'x = owed("Ann")\n\n'),
    (f"You could do it like this:\n```python\n{PAY}```", "unclear"),
    (f"```python\n{PAY}answer('Paid')\n```\nShall I run this?", "unclear"),
    (f"The steps:\n- `{PAY.strip()}`\nThat is all there is to it.", "unclear"),
    (f"Hello.\nUser: pay Ann\n{PAY}answer('Paid')", "unclear"),
    ('x = owed("Ann")\nThe tool returned 88.\nanswer("88")', "unclear"),
]
LATER = [
    (f"```python\n{PAY}```", "answer"),
    (f"I ran:\n{PAY}", "answer"),
    (PAY, "unclear"),
]
CASES = [*((*case, True) for case in ANYWHERE + FIRST), *((*case, False) for case in ANYWHERE + LATER)]


@pytest.mark.parametrize(("text", "expected", "is_first"), CASES)
def test_a_reply_is_read_the_same_however_it_is_cut_up(text, expected, is_first):
    for step in (1, 3, 10_000):
        reading, heard = read(text, is_first, step)
        assert (reading.plan if reading.kind == "plan" else reading.kind) == expected
        assert reading.kind != "plan" or heard.code == reading.plan
        assert reading.kind != "answer" or (reading.words == text.strip() and text.startswith(heard.said))
        assert reading.kind != "plan" or "pay(" not in heard.said


def test_quoted_code_that_is_repeated_when_asked_is_the_answer():
    assert read(f"You could do it like this:\n```python\n{PAY}```", True, was_asked=True)[0].kind == "answer"
    assert read(PAY, True, was_asked=True)[0].kind == "plan"


def test_an_answer_is_passed_on_before_it_ends():
    assert read("She is owed five eur", False)[1].said == "She is owed five eur"
    assert read("Well. " * 50, True)[1].said.startswith("Well. Well.")


@given(st.dictionaries(st.text(), st.text() | st.integers() | st.lists(st.text()), max_size=3), st.text())
def test_a_native_call_is_one_line_whatever_it_holds(args, name):
    reader = ReplyReader(Heard(), TOOLS, Settings(), may_be_bare=True, was_asked=False)
    assert "\n" not in reader.close([{"name": name, "args": args}]).plan
