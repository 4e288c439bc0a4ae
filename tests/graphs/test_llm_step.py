import pytest

from planfold.runtime.execution.llm_step import read_typed
from tests.helpers import ask

LABELS = ["spam", "ham"]


@pytest.mark.parametrize(
    ("kind", "reply", "value"),
    [
        (LABELS, "**Spam**.", "spam"),
        (["spam", "not spam"], "Not spam", "not spam"),
        (["a", "A"], "A", "A"),
        (["Inc.", "Ltd."], '"Inc."', "Inc."),
        ([1, 2], "2", 2),
        ("bool", "No.", False),
        ("int", "1,200", 1200),
        ("int", "1e3", 1000),
        ("int", "12345678901234567890123", 12345678901234567890123),
        ("float", ".5", 0.5),
        ("float", "-1,200.50", -1200.5),
        ("list[float]", "```json\n[1, 2.5]\n```", [1.0, 2.5]),
        ("dict", '{"a": "b."}', {"a": "b."}),
    ],
)
def test_a_reply_that_is_only_the_value_is_read(kind, reply, value):
    assert read_typed(reply, kind) == value


@pytest.mark.parametrize(
    ("kind", "reply"),
    [
        *((LABELS, reply) for reply in ("Not spam", "spam?", "spam or ham", "spam...", "")),
        *(("bool", reply) for reply in ("No doubt, yes", "Yes and no", "True only on Mondays")),
        *(("int", reply) for reply in ("about 3 or 4", "2 million", "3/5", "2.5", "5%", "1,20", "2.000", "not 3")),
        *(("float", reply) for reply in ("1,200", "nan", "1e999", "$5k")),
        *(("list", reply) for reply in ("Not [1], but [2]", "[1] [2]", "[NaN]", "{}")),
        ("list[int]", '["007"]'),
        ("list[int]", "[true]"),
        ("dict", '{"a": 1, "a": 2}'),
    ],
)
def test_no_part_of_a_reply_is_taken_for_the_whole(kind, reply):
    with pytest.raises(ValueError):
        read_typed(reply, kind)


def test_the_model_is_asked_again_with_the_fault_named():
    run = ask(['answer(llm("Judge it", type=["spam", "ham"]))', "Not spam", "ham"])
    assert run["answer"] == "ham"
    assert "Not spam" in run["prompts"][2] and 'is not one of: ["spam", "ham"]' in run["prompts"][2]


@pytest.mark.parametrize(
    ("prompt", "reply", "stored"),
    [
        ("Greet", "<think>Easy.</think>Hello", ["Hello"]),
        ("Give an example", "First\n<think>x</think>\nLast", []),
        ("Give an example", "<think>and never an end", []),
        ("Translate: <think>uno</think> dos", "<think>one</think> two", []),
    ],
)
def test_only_what_is_surely_reasoning_is_left_out_of_a_value(prompt, reply, stored):
    kept = []

    def store(text: str) -> None:
        kept.append(text)

    ask([f"store(llm({prompt!r}))", reply, "It failed."], [store])
    assert kept == stored


@pytest.mark.parametrize("text", ["a\n<think>b</think>\nc", "a\n</think>\nc", "a\n<thinking>\nc"])
def test_reasoning_tags_in_a_plans_own_text_are_kept(text):
    kept = []

    def store(text: str) -> None:
        kept.append(text)

    ask([f'```plan\nstore("""{text}""")\nanswer("Stored.")\n```'], [store])
    assert kept == [text]
