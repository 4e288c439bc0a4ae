import numpy as np
import pytest
from langgraph.checkpoint.memory import InMemorySaver

from planfold.configs import Settings, UsageError
from planfold.graphs import create_agent
from planfold.models import ScriptedModel
from planfold.retrieval import ToolIndex
from planfold.retrieval.dense import EXACT_UP_TO, DenseIndex
from planfold.retrieval.embedder import unit
from planfold.retrieval.finder import Need
from planfold.retrieval.small_selection import needless, select_for_small_model
from planfold.tools import load_tools
from planfold.tools.core.catalogue import Catalogue
from tests.helpers import agent_for, ask, request
from tests.retrieval.helpers import Counting, make, names, office


def test_a_request_finds_its_tool_by_meaning():
    tools = office()
    assert ToolIndex(tools).search("Do I need an umbrella tomorrow, will it rain?", k=1)[0] is tools[0]


def test_each_clause_gets_a_tool():
    found = ToolIndex(office()).search("Book me a flight to Rome, then email Ann, and wake me with an alarm", k=3)
    assert set(names(found)) == {"book_flight", "send_email", "set_alarm"}


def test_a_small_catalogue_is_offered_whole_and_embeds_nothing():
    embeddings = Counting()
    agent = create_agent(ScriptedModel(["Hello."]), ToolIndex(office()[:8], embeddings=embeddings))
    assert len(agent.invoke(request())["run"]["tools"]) == 8
    assert embeddings.seen == []


def test_the_offer_keeps_to_its_budgets():
    alike = [*office(), *(make(f"weather_{number}", "The weather.") for number in range(60))]
    assert len(ask(["Hi."], alike, "Weather?", catalogue_tokens=0)["tools"]) == 60
    assert ask(["Hi."], office(), "Weather?", tool_tokens=1)["tools"] == ["get_weather"]


@pytest.mark.parametrize("first_reply", ["a = check_stock()\nanswer(a)", "Which shop?"])
def test_a_follow_up_is_read_with_the_conversation(first_reply):
    agent, _ = agent_for([first_reply, "Let me see."], office(), checkpointer=InMemorySaver(), max_tools=2)
    for text in ("Stock of blue mugs?", "and the red ones?"):
        assert "check_stock" in agent.invoke(request(text), {"configurable": {"thread_id": 1}})["run"]["tools"]


@pytest.mark.parametrize(
    ("description", "text"),
    [
        ("查询仓库库存", "库存多少"),
        ("택배 배송 상태를 조회합니다", "내 택배는 배송이 언제 되나요?"),
        ("会議室を予約します", "明日の会議室の予約をお願いします"),
        ("Réserve une table au café", "reserver un cafe"),
    ],
)
def test_a_tool_is_found_in_its_own_language_through_the_graph(description, text):
    tools = office(wanted=description, zh="发送电子邮件", ko="날씨를 알려줍니다", ja="音楽を再生します")
    run = ask([f"a = wanted()\nanswer(a + {text!r})"], tools, text, max_tools=1)
    assert (run["tools"], run["answer"]) == (["wanted"], f"wanted ran{text}")


def test_the_multilingual_embedder_finds_english_tools():
    index = ToolIndex(office(), settings=Settings(embeddings="multilingual"))
    for text in ("내일 서울 날씨는 어때요?", "明日の東京の天気は？", "明天北京天气怎么样"):
        assert names(index.search(text, k=1)) == ["get_weather"]


def test_an_exactly_named_tool_is_offered_among_forty_alike():
    tools = [make(f"report_v{number}", "Make the sales report.") for number in range(40)]
    text = "We talked about sales at length. " * 40 + "Please use report_v27. " + "Thanks for the report. " * 40
    assert names(ToolIndex(tools).search(text, k=1)) == ["report_v27"]


def test_a_pinned_tool_is_offered_too():
    index = ToolIndex(office(), settings=Settings(pinned_tools=["dim_lights"]))
    assert names(index.search("weather", k=1)) == ["get_weather", "dim_lights"]


def test_the_search_that_gives_an_id_comes_with_the_tool_that_needs_it():
    tools = [
        *office(),
        make("get_film_cast", "The actors who starred.", "film_id"),
        make("search_film", "By title.", "title"),
    ]
    run = ask(["Hm."], tools, "Which actors starred in Alien?", max_tools=5)
    assert {"get_film_cast", "search_film"} <= set(run["tools"])


def test_when_no_tool_fits_the_answer_says_so():
    run = ask(["No tool fits that."], office(), "renew my passport")
    assert (run["answer"], run["tasks"], run["usage"]["model_calls"]) == ("No tool fits that.", [], 1)


@pytest.mark.parametrize("first", [['find_tools("dim the lights")'], ["a = get_weather()", "Replan: dim the lights"]])
def test_a_missing_capability_is_retrieved(first):
    run = ask([*first, "b = dim_lights()\nanswer(b)"], office(), "What is the weather?", max_tools=2)
    assert "dim_lights(" not in run["prompts"][0]
    assert "dim_lights(" in run["prompts"][-1]
    assert run["answer"] == "dim_lights ran"


def test_given_examples_teach_a_users_words():
    text, examples = "ping the zorblat", {"order_taxi": ["get me a zorblat"]}
    assert names(ToolIndex(office()).search(text, 1)) != ["order_taxi"]
    assert names(ToolIndex(office(), examples=examples).search(text, 1)) == ["order_taxi"]


@pytest.mark.parametrize("learns", [True, False])
def test_successful_runs_become_examples_only_when_switched_on(tmp_path, learns):
    ask(["answer(order_taxi())"], office(), "get me a zorblat", learn_examples=learns, index_path=str(tmp_path))
    assert (names(ToolIndex(office(), path=tmp_path).search("ping the zorblat", 1)) == ["order_taxi"]) == learns


def test_examples_for_an_unknown_tool_name_the_nearest():
    with pytest.raises(UsageError, match="Did you mean 'order_taxi'"):
        ToolIndex(office(), examples={"order_taxy": ["a cab"]})


def test_a_large_catalogue_shortlists_the_nearest():
    vectors = unit(np.random.default_rng(0).normal(size=(EXACT_UP_TO + 1, 64)).astype(np.float32))
    assert 1234 in DenseIndex(vectors.copy(), centred=True).nearest(vectors[1234:1235], 5)


def test_a_small_model_is_spared_tools_that_add_nothing():
    route = make("route_time", "Driving time and distance between towns.", "start", "end")
    meal = make("find_meal", "Restaurants by the road.", "town")
    specs = list(Catalogue([route, meal]))
    assert needless(specs, "Driving time and distance from Ayr to Hull") == {"find_meal"}
    assert needless(specs, "Driving time to Hull, and restaurants there") == set()
    assert needless(specs, "Driving time and distance to Hull. Where could we eat lunch?") == set()
    chained = list(Catalogue([make("route_time", route.description, "town_id"), meal]))
    assert needless(chained, "Driving time and distance to Hull") == set()


def test_poor_matches_are_left_out_but_a_general_search_is_offered():
    tools = [*office(), make("brave_web_search", "Query Brave.", "query")]
    offered = ask(["Hm."], tools, "Who composed Peer Gynt?", intents="off")["tools"]
    assert "brave_web_search" in offered
    assert len(offered) < 12


@pytest.mark.parametrize(
    ("text", "needed"),
    [
        ("Find a soup recipe, and save it to ~/kitchen/soup.md", "write_file"),
        ("Translate /srv/letters/anna.txt", "read_file"),
        (r"Play a song from C:\Users\Ann\Music", "list_directory"),
    ],
)
def test_a_path_calls_for_a_file_tool(text, needed):
    tools = office(write_file="Overwrite.", read_file="Get contents.", list_directory="Get entries.")
    assert needed in names(ToolIndex(tools).search(text, 3))


def test_a_tool_whose_result_holds_an_id_comes_with_the_tool_that_needs_it():
    giver = make("whoami", "The signed-in person.")
    giver.metadata = {"output_schema": {"properties": {"me": {"properties": {"accountId": {"type": "string"}}}}}}
    run = ask(["Hm."], [*office(), giver, make("get_balance", "Money left.", "account_id")], "My balance?", max_tools=2)
    assert run["why"]["whoami"] == "can give the account_id that get_balance needs"


def test_tools_of_the_service_that_matches_come_before_others():
    ours, theirs = make("vault__unlock", "Unlock."), make("shed__unlock", "Unlock.")
    tools = [*office(), theirs, make("shed__mow", "Mow the lawn."), ours, make("vault__gold", "Weigh the gold bars.")]
    found = names(ToolIndex(tools).search("Weigh the gold bars", len(tools)))
    assert found.index("vault__unlock") < found.index("shed__unlock")


def test_an_unlikely_tool_is_named_and_comes_whole_when_asked_for():
    note = "It covers many towns. " * 12
    tools = [*office(), *(make(f"get_weather_{n}", "Weather.") for n in range(4))]
    for name, effect in (("tide", "read"), ("sprinkle", "write")):
        tools.append(make(name, f"The weather forecast. {note}The {name} is in feet."))
        tools[-1].metadata = {"effect": effect}
    first, second = ask(['find_tools("tide")', "Hm."], tools, "What is the weather?", catalogue_tokens=0)["prompts"]
    assert ("tide" in first, "sprinkle" in first, "many towns" in first) == (True, True, False)
    assert "many towns" in second
    assert second.startswith(first) and second.count("tide is in feet") == 1


def test_asking_again_for_a_capability_brings_other_tools():
    tools = [*office(), *(make(f"lamp_{number}", "Switch a lamp.") for number in range(9))]
    run = ask(['find_tools("lamp")', 'find_tools("lamp")', "None fits."], tools, "Weather?", max_tools=4)
    assert sum(name.startswith("lamp") for name in run["tools"]) >= 4
    assert run["answer"] == "None fits."


def test_a_small_model_gets_one_tool_for_each_job():
    index = ToolIndex(office(weather_report="The weather forecast for a city."))
    offered = [c.spec.name for c in select_for_small_model(index, Need("Weather forecast"), index.settings, None)]
    assert offered in (["get_weather"], ["weather_report"])


def test_a_small_model_gets_a_tool_for_a_short_second_job():
    index = ToolIndex(load_tools("builtin"))
    choices = select_for_small_model(index, Need("What is 8% of 90, and 3 feet in cm?"), Settings(), None)
    assert {choice.spec.name for choice in choices} == {"calculator", "convert_units"}
