from langgraph.checkpoint.memory import InMemorySaver

from tests.helpers import agent_for, request

THREAD = {"configurable": {"thread_id": "1"}}


def talk(replies, **settings):
    made = []

    def stock(item: str) -> dict:
        made.append(item)
        return {"count": 4, "note": "kept dry " * 50}

    agent, model = agent_for(replies, [stock], checkpointer=InMemorySaver(), trusted_tools=["stock"], **settings)
    return lambda text: agent.invoke(request(text), THREAD)["run"], model, made


def test_a_follow_up_uses_an_earlier_result_by_name():
    say, model, made = talk(['blue = stock("blue")', "Four.", 'answer(blue["count"] * 2)'])
    say("Stock of blue mugs?")
    assert (say("And twice that?")["answer"], made) == ("8", ["blue"])
    assert "Stock of blue mugs?" in model.prompts[2] and "blue = " in model.prompts[2]


def test_small_talk_and_questions_back_cost_one_call_and_no_tool():
    say, _, made = talk(["Hello!", "Which item do you mean?"])
    runs = [say("Hi"), say("How many are left?")]
    assert [(run["answer"], run["usage"]["model_calls"]) for run in runs] == [
        ("Hello!", 1),
        ("Which item do you mean?", 1),
    ]
    assert made == []


def test_the_prompt_stays_within_a_budget_over_50_turns():
    say, model, _ = talk(
        [reply for n in range(50) for reply in (f'r{n} = stock("{n}")', "There are four. " * 20)], history_tokens=1500
    )
    for n in range(50):
        assert say(f"Stock of item {n}? " + "Please be careful. " * 10)["status"] == "ok"
    users_words = 50 * 230
    assert max(map(len, model.prompts)) < len(model.prompts[0]) + 4 * 1500 + users_words + 1000
