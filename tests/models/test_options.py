import json
import os
from pathlib import Path

import pytest

from planfold.cli.main import main
from planfold.configs import PlanfoldError, Settings, UsageError
from planfold.graphs import create_agent
from planfold.models import load_model
from tests.helpers import request
from tests.openai_server import Refusal

PAY = 'from langchain_core.tools import tool\n@tool\ndef pay() -> str:\n    "Pay."\n    return "paid"\n'
PAY += 'pay.metadata = {"effect": "write"}\n'


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_each_option_comes_from_the_flag_then_the_environment_then_the_file(openai, monkeypatch):
    Path("planfold.toml").write_text('model = "openai:x"\n[model_options]\nseed = 1\ntop_p = 0.1\ntemperature = 0.1\n')
    monkeypatch.setenv("PLANFOLD_MODEL_OPTIONS", '{"top_p": 0.2, "temperature": 0.2}')
    openai.replies = ["Hello."]
    assert main(["run", "Hi", "-o", "temperature=0.3", "--option", "reasoning-effort=low"]) == 0
    sent = openai.requests[0]
    assert [sent[name] for name in ("seed", "top_p", "temperature", "reasoning_effort")] == [1, 0.2, 0.3, "low"]


def test_a_table_under_a_models_name_is_for_that_model(dialects):
    settings = Settings(model_options={"temperature": 0.5, "ollama:qwen3": {"num_ctx": 999, "temperature": 0}})
    ollama, other = load_model("ollama:qwen3", settings), load_model("openai:x", settings)
    assert (ollama.num_ctx, ollama.temperature, other.temperature, other.model_kwargs) == (999, 0, 0.5, {})


def test_the_table_of_a_model_that_is_not_in_use_goes_to_no_other(dialects):
    tables = {name: {"api_key": "${UNSET}"} for name in ("o3", "gpt-6-luna", "local")}
    chat = load_model("openai:x", Settings(model_options=tables | {"extra_body": {"top_k": 1}}))
    assert (chat.model_kwargs, chat.extra_body) == ({}, {"top_k": 1})


def test_the_local_model_passes_options_to_its_server(openai):
    openai.replies = ["Hello."] * 2
    settings = Settings(model_options={"temperature": 0.5, "top_k": 3, "max_tokens": 50})
    model = load_model(f"local:{os.environ['OPENAI_BASE_URL']}", settings)
    model.invoke("Hi"), model.invoke("Hi", temperature=0.1, max_tokens=5)
    sent = [(each["temperature"], each["top_k"], each["max_tokens"]) for each in openai.requests]
    assert sent == [(0.5, 3, 50), (0.1, 3, 5)]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-o", "num_ctxx=1"], "Did you mean 'num_ctx'"),
        (["-o", "num_ctx=many"], "num_ctx Input should be a valid integer"),
        (["-o", "client_kwargs={'key': 'hunter2-hunter2'}"], "not valid JSON"),
        (["-o", "base_url=${NOWHERE}"], "NOWHERE, which is not set"),
        (["-o", "ollama:qwen3=1"], "must be a table"),
        (["-s", "model_options={key: hunter2-hunter2}"], "takes JSON"),
        (["-s", 'model_options=["hunter2-hunter2"]'], "valid dictionary"),
    ],
)
def test_a_faulty_option_is_named_and_not_quoted(dialects, capsys, arguments, words):
    assert main(["run", "Hi", "-m", "ollama:qwen3", *arguments]) == 2
    assert words in (said := capsys.readouterr().err) and "hunter2" not in said


@pytest.mark.parametrize(
    ("options", "secret"),
    [
        ({"api_key": "first-secret"}, "first-secret"),
        ({"default_headers": {"Authorization": "Bearer second-secret"}}, "second-secret"),
        ({"api_key": "${GATEWAY}"}, "third-secret"),
    ],
)
def test_a_secret_that_a_server_echoes_is_redacted(openai, monkeypatch, options, secret):
    monkeypatch.setenv("GATEWAY", "third-secret")
    openai.replies, settings = [Refusal(401, f"Bad key {secret}")], Settings(model_options=options)
    with pytest.raises(PlanfoldError, match=r"Bad key \[redacted\]"):
        create_agent("openai:x", settings=settings).invoke(request())
    assert secret not in repr(settings)


def test_a_resumed_run_keeps_its_options_and_asks_for_its_secrets_again(openai, capsys):
    Path("pay.py").write_text(PAY)
    openai.replies, key = ["```plan\nx = pay()\n```", "Paid."], ["-o", "api_key=fourth-secret"]
    assert main(["run", "Pay", "-m", "openai:x", "-t", "pay.py", "-o", "seed=7", *key]) == 1
    assert main(["resume", "--approve"]) == 2 and "'api_key' holds a secret" in capsys.readouterr().err
    assert main(["resume", "--approve", "--json", "--report", "run.html", *key]) == 0
    assert openai.requests[1]["seed"] == 7 and json.loads(printed := capsys.readouterr().out)["answer"] == "Paid."
    files = [Path("run.html"), *Path(os.environ["PLANFOLD_DATA_DIR"]).iterdir()]
    assert "fourth-secret" not in printed and not any(b"fourth-secret" in file.read_bytes() for file in files)


def test_an_alias_that_would_be_overruled_is_refused(openai):
    with pytest.raises(UsageError, match="as 'base_url'"):
        load_model("openai:x", Settings(model_options={"openai_api_base": os.environ["OPENAI_BASE_URL"]}))
