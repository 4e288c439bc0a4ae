import numpy as np
import pytest
from langchain_openai import ChatOpenAI

from planfold.configs import PlanfoldError, Settings
from planfold.models import ScriptedModel
from planfold.retrieval import ToolIndex
from planfold.retrieval.dense import DenseIndex
from planfold.retrieval.ranking import rank_by_view
from planfold.retrieval.replies import read_list
from tests.helpers import ask
from tests.retrieval.helpers import OFFICE, Counting, names, office

PAPER = Settings(retrieval="reinvoke")


def test_the_paper_samples_ten_queries_at_07_and_intents_at_0(openai):
    openai.replies = lambda prompt: f"request number {len(openai.requests)}"
    embeddings, settings = Counting(), Settings(retrieval="reinvoke", example_concurrency=1)
    model = ChatOpenAI(model="any", api_key="none", streaming=True)
    ToolIndex(office()[:1], model, embeddings, settings=settings).search("weather")
    assert [sent["temperature"] for sent in openai.requests] == [0.7] * 10 + [0]
    expanded = [text for text in embeddings.seen if text.startswith("Documentation: ")]
    assert [text.partition(" Query: ")[2] for text in expanded] == [f"request number {n}" for n in range(1, 11)]


def test_every_intents_best_comes_before_any_intents_second():
    tools = DenseIndex(np.eye(4, dtype=np.float32), centred=False)
    views = np.array([[0.9, 0.8, 0, 0], [0, 0, 0.3, 0.2]], np.float32)
    assert [hit.row for hit in rank_by_view(tools, views, 4)] == [0, 2, 1, 3]


def test_intents_choose_the_tools_and_are_counted():
    run = ask(["set an alarm\norder a taxi", "Fine."], office(), "Big day.", retrieval="reinvoke", max_tools=2)
    assert set(run["tools"]) == {"set_alarm", "order_taxi"}
    assert [call["role"] for call in run["calls"]] == ["intents", "planner"]


@pytest.mark.parametrize("reply", ["{}", "", ValueError("down")])
def test_retrieval_goes_on_without_intents(reply):
    assert ask([reply, "Fine."], office(), "Weather?", retrieval="reinvoke", max_tools=1)["tools"] == ["get_weather"]


@pytest.mark.parametrize(
    ("intents", "text", "calls"),
    [
        ("auto", "What is the weather in Oslo?", 1),
        ("on", "What is the weather in Oslo?", 2),
        ("auto", "내일 서울 날씨는 어떤지 알려주세요", 2),
        ("off", "내일 서울 날씨는 어떤지 알려주세요", 1),
    ],
)
def test_the_intent_call_is_made_only_where_it_is_needed(intents, text, calls):
    assert ask(lambda prompt: "the weather", office(), text, intents=intents)["usage"]["model_calls"] == calls


def test_intents_are_cached():
    model = ScriptedModel(lambda prompt: "the weather")
    index = ToolIndex(office(), model, Counting(), settings=PAPER)
    model.prompts.clear()
    assert names(index.search("Rain?", 1)) == names(index.search("Rain?", 1))
    assert len(model.prompts) == 1


def test_generated_queries_survive_an_interruption_and_another_embedder(tmp_path):
    ten, settings = "\n".join(f"request {letter}" for letter in "abcdefghij"), Settings(example_concurrency=1)
    with pytest.raises(PlanfoldError, match="build it again"):
        ToolIndex(office(), ScriptedModel([ten] * 5), Counting(), path=tmp_path, settings=settings)
    model = ScriptedModel(lambda prompt: ten)
    ToolIndex(office(), model, Counting(), path=tmp_path)
    ToolIndex(office(), model, other := Counting("other"), path=tmp_path)
    assert len(model.prompts) == len(OFFICE) - 5
    assert other.seen.count("request a") == len(OFFICE)


@pytest.mark.parametrize(
    "reply",
    ["a b\nc d", "Here they are:\n1. a b\n2) c d", '```json\n["a b", "c d"]\n```', "<think>x</think>- a b\n- c d"],
)
def test_a_list_is_read_in_any_form(reply):
    assert read_list(reply) == ["a b", "c d"]
