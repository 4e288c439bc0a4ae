import os
import re

import pytest

from planfold.configs import PlanfoldError, Settings
from planfold.graphs import create_agent
from planfold.models import ScriptedModel, langgraph_compat
from tests.helpers import ROOT, ask, request, tool
from tests.tools.helpers import described


@pytest.mark.parametrize(("key", "words"), [("CHECKPOINTER_KEY", "recover from a crash"), ("CALL_KEY", "Ctrl-C")])
def test_a_private_name_that_is_gone_fails_the_run_before_any_call(monkeypatch, key, words):
    monkeypatch.setattr(langgraph_compat, key, "__renamed")
    made = []
    with pytest.raises(PlanfoldError, match=words):
        ask(["answer(pay())"], [tool(lambda: made.append(1), "write", "pay")])
    assert made == []


def test_private_names_are_in_one_file():
    private = re.compile(r"__pregel|checkpoint_map|\._get_ls_params|\._llm_type|(langgraph|langchain\w*)[\w.]*\._\w")
    source = [path for marker in ROOT.glob("*/py.typed") for path in marker.parent.rglob("*.py")]
    assert [path.name for path in source if private.search(path.read_text(encoding="utf-8"))] == ["langgraph_compat.py"]


@pytest.mark.parametrize(("size", "is_small"), [("auto", False), ("capable", False), ("small", True)])
def test_any_model_can_be_given_the_small_models_help(size, is_small):
    model = ScriptedModel(["Hello."])
    create_agent(model, [tool(lambda: 1, name="one")], settings=Settings(model_size=size)).invoke(request("Hi"))
    assert ("llm(" not in model.prompts[0]) is is_small


@pytest.mark.parametrize(("size", "is_small"), [("auto", True), ("capable", False)])
def test_a_capable_model_on_llama_cpp_gets_the_whole_language(openai, size, is_small):
    openai.replies, url = ["Hello."], os.environ["OPENAI_BASE_URL"]
    create_agent(f"local:{url}", [described()], settings=Settings(model_size=size)).invoke(request("Hi"))
    assert ("grammar" in openai.requests[0], "llm(" in openai.prompt(0)) == (is_small, not is_small)
