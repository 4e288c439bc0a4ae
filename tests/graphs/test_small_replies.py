import pytest

from planfold.prompts.small.examples import NO_TOOL_FITS
from planfold.prompts.small.replies import ReplyEditor
from planfold.tools.core.catalogue import Catalogue
from tests.helpers import ask, tool
from tests.quality.test_grammar import TOOLS


def ferry(port: str, cars: bool = False) -> str:
    """Ferry sailings from a port."""
    return f"{port} at nine"


DOVER = '{"name": "ferry", "arguments": {"port": "Dover"}}'
CORK = '{"name": "ferry", "arguments": {"port": "Cork", "cars": true}}'
PLAN = 'r1 = ferry(port="Dover")\nr2 = ferry(port="Cork", cars=True)\n'


def edited(reply, tools=None, known=()):
    """The plan text, which must not depend on how the stream is cut."""
    texts = set()
    for size in (1, 7, len(reply) or 1):
        editor = ReplyEditor(list(tools or Catalogue([ferry])), known)
        texts.add("".join(editor.feed(reply[i : i + size]) for i in range(0, len(reply), size)) + editor.close())
    [text] = texts
    return text


@pytest.mark.parametrize(
    "reply",
    [
        f"<tool_call>[{DOVER}, {CORK}]</tool_call>",
        f"<tool_call>[\n  {DOVER},\n  {CORK}\n]",
        f"<tool_call>\n{DOVER}\n</tool_call>\nAnd then:\n<tool_call>\n{CORK}\n</tool_call>",
        f"Certainly: <tool_call>[{DOVER}, {CORK}]</tool_call> I could also run {DOVER}.",
        f"[{DOVER}, {CORK}]",
        f"```json\n[\n  {DOVER.replace('{', '{' + chr(10))},\n  {CORK}\n]\n```",
        f"```xml\n<tool_call>[{DOVER}, {CORK}]</tool_call>\n```",
        f"[{DOVER.replace('arguments', 'parameters')}, {CORK}]",
        f"[{DOVER}, {CORK}]".replace('"', "'").replace("true", "True"),
        '[{"name": "ferry", "arguments": "{\\"port\\": \\"Dover\\"}"}, ' + CORK + "]",
    ],
)
def test_calls_in_json_become_steps(reply):
    assert edited(reply) == PLAN


@pytest.mark.parametrize(
    "reply",
    [
        PLAN,
        "Hello, how can I help?\nAsk away.",
        '[ferry(port=p) for p in ["Dover", "Cork"]]',
        f"r1 = ferry(port='<tool_call>[{DOVER}]')",
        'ports = [\n{"name": "Dover"},\n]\nr1 = ferry(port=ports[0]["name"])',
        f"```python\n{PLAN}```",
        "",
    ],
)
def test_plans_and_words_pass_unchanged(reply):
    assert edited(reply) == reply


def test_a_call_is_passed_on_before_the_next_is_written():
    editor = ReplyEditor(list(Catalogue([ferry])), ())
    assert editor.feed(f'<tool_call>[{DOVER}, {{"na') == 'r1 = ferry(port="Dover")\n'


def test_steps_take_plan_names_and_keep_clear_of_earlier_results():
    reply = '[{"name": "crm/find", "arguments": {"from": "a}\\"\\n"}}]'
    assert edited(reply, TOOLS, ["r1"]) == 'r2 = crm_find(from_="a}\\"\\n")\n'


@pytest.mark.parametrize("reply", ["<tool_call>[]</tool_call>", "[]"])
def test_an_empty_list_is_a_refusal_in_words(reply):
    run = ask([reply], [ferry], model_size="small")
    assert (run["answer"], run["tasks"], run["usage"]["model_calls"]) == (NO_TOOL_FITS, [], 1)


@pytest.mark.parametrize(
    "reply",
    [
        '<tool_call>[{"name": "ferry", "arguments": {"port": "Do',
        '<tool_call>[{"name": "ferry", "arguments": {port: Dover}}]</tool_call>',
        '<tool_call>[{"name": "ferry", "arguments": ["Dover"]}]</tool_call>',
        '<tool_call>[{"name": "ferry(port=\\"Hull\\")\\nferry", "arguments": {"port": "Dover"}}]</tool_call>',
        '<tool_call>[{"name": "ferry", "arguments": {"port=\\"Hull\\", cars": true}}]</tool_call>',
        "<tool_call>ferry to Dover</tool_call>",
    ],
)
def test_a_faulty_call_is_repaired(reply):
    run = ask([reply, 'r1 = ferry(port="Cork")', "At nine."], [ferry], model_size="small")
    assert [task["args"] for task in run["tasks"] if task["status"] == "ok"] == [{"port": "Cork"}]
    assert run["answer"] == "At nine."


def test_a_step_that_a_plan_repeats_is_made_each_time():
    sent = []
    send = tool(lambda text: sent.append(text) or "sent", name="send")
    ask(['r1 = send(text="a")\nr2 = send(text="a")\nr3 = send(text=r2)', "Done."], [send], model_size="small")
    assert sent == ["a", "a", "sent"]


def test_a_write_that_is_repeated_to_the_last_step_is_sent_back():
    sent = []
    send = tool(lambda text: sent.append(text) or "sent", name="send")
    looping = "\n".join(f'r{n} = send(text="a")' for n in range(1, 9))
    ask([looping, 'r1 = send(text="b")', "Done."], [send], model_size="small")
    assert sent == ["b"]
