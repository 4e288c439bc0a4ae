import asyncio

import pytest
from langchain_core.messages import HumanMessage
from langchain_ollama import ChatOllama

from planfold.configs import PlanfoldError, Settings
from planfold.graphs import create_agent
from planfold.models.reply import Reply
from planfold.models.streaming import Model, Prompt
from tests.helpers import request


def sent_options(server, chat, text, **options):
    server.replies = ["Hello."]
    chunks = Model(chat, Settings()).stream(Prompt([HumanMessage(text)], options), {}, blocking=True)
    asyncio.run(Reply(lambda: lambda text: None).read(chunks, None))
    return server.requests[-1]["options"]


def test_the_context_grows_with_the_prompt_and_never_shrinks(dialects):
    texts = ["Hi", "word " * 100, "word " * 16_000, "Hi", "7" * 40_000]
    sizes = [sent_options(dialects, ChatOllama(model="growing"), text)["num_ctx"] for text in texts]
    assert sizes == [8192, 8192, 32768, 32768, 65536]
    assert sent_options(dialects, ChatOllama(model="another"), "Hi")["num_ctx"] == 8192


def test_the_users_own_size_is_obeyed(dialects):
    chat = ChatOllama(model="own", seed=3)
    assert sent_options(dialects, ChatOllama(model="own", num_ctx=3000), "Hi") == {"num_ctx": 3000}
    assert sent_options(dialects, chat.bind(options={"num_ctx": 2000}), "Hi") == {"num_ctx": 2000}
    assert sent_options(dialects, chat.bind(options={"top_k": 1}), "Hi") == {"num_ctx": 8192, "top_k": 1}
    assert chat.num_ctx is None


def test_a_calls_options_join_the_models(dialects):
    sent = sent_options(dialects, ChatOllama(model="own", seed=3), "Hi", temperature=0, max_tokens=9)
    assert sent == {"seed": 3, "temperature": 0, "num_predict": 9, "num_ctx": 8192}


def test_a_prompt_that_ollama_would_cut_is_refused(dialects):
    with pytest.raises(PlanfoldError, match=r"too long.*num_ctx is 2,048"):
        create_agent(ChatOllama(model="own", num_ctx=2048)).invoke(request("word " * 4000))
    assert dialects.requests == []
