import json
import time

import pytest
from langchain_core.tools import StructuredTool

from benchmarks import effects
from planfold.tools import load_tools
from planfold.tools.catalogue import Catalogue
from planfold.tools.effect_guess import guess_effect

BOILERPLATE = "This tool belongs to a forum, which lets users read, post and delete notes. Tool description: "


@pytest.mark.parametrize(
    ("name", "description"),
    [
        ("weather", "The weather in a city."),
        ("export_status", "How an export is going."),
        ("tickets", "Every ticket."),
        ("stock", "How many of an item are in stock."),
        ("population", "Population of a town."),
        ("capital", "Returns the capital of a country."),
        ("rates", "Use this tool to look up exchange rates."),
        ("news", "Useful for when you need to find headlines."),
        ("git_log", "Shows the commit logs"),
        ("order_history", "A customer's past orders."),
        ("notes", BOILERPLATE + "List the notes."),
        ("get_user", "Get a user.\n\nArgs:\n    full: Set to true for every field."),
        ("get_weather", "获取城市天气"),
        ("run_query", "Run a read-only SQL query."),
        *[(name, "") for name in ("listOrders", "get-commit", "shop.orders.get", "github__list_issues", "is_valid")],
        *[(name, "") for name in ("post_office__find_parcel", "shop_get_order", "getHTTPStatus", "get_login_status")],
    ],
)
def test_evident_look_ups(name, description):
    assert guess_effect(name, description) == "read"


@pytest.mark.parametrize(
    ("name", "description"),
    [
        *[
            (name, "")
            for name in ("get_or_create", "fetch_and_delete", "read_and_clear", "findAndBook", "find_replace")
        ],
        *[(name, "") for name in ("check_in", "checkout", "next_ticket_number", "pop", "git_commit", "search__post")],
        *[(name, "") for name in ("query", "execute_sql", "run", "query_database", "shuffle_list", "删除")],
        ("get_and_reset_count", ""),
        ("get_mail", "Fetch the mail and mark it as read."),
        ("get_mail", "Fetch the mail. This also deletes it from the server."),
        ("get_user", "Get a user, creating one if there is none."),
        ("get_token", "Creates a token."),
        ("flights", "Find and book flights."),
        ("ticket", "The next ticket number."),
        ("cleanup", "The old files are deleted."),
        ("mailer", "A tool for sending mail."),
        ("guest", "Check a guest in."),
        ("book_flight", "Returns the booking."),
        ("return_book", "Return a book to the library."),
        ("water", "Returns True on success."),
        ("refund", "A refund of an order."),
        ("post_status", "The status to post."),
        ("show_message", "Show a message to the user."),
        ("query", "Query the database."),
        ("report", "Create a read-only query."),
        ("report", "Run a SELECT query and save the rows."),
        ("get_note", BOILERPLATE + "Delete a note."),
        ("lambda", "Deploy function to list orders."),
        ("pump", "Pump water."),
        ("wetter", "Das Wetter in einer Stadt."),
        ("apagar", "A ferramenta apaga um ficheiro."),
    ],
)
def test_anything_else_is_a_write(name, description):
    assert guess_effect(name, description) == "write"


@pytest.mark.parametrize(("name", "description"), [("height", ""), ("step", "Step."), ("double", " "), ("_", "...")])
def test_no_evidence_gives_no_guess(name, description):
    assert guess_effect(name, description) is None


@pytest.mark.parametrize("piece", ["a ", " ", "\n", "this tool ", "check ", "x"])
def test_a_huge_description_is_guessed_quickly(piece):
    started = time.process_time()
    assert guess_effect("delete", piece * 1_000_000) == "write"
    assert time.process_time() - started < 1


def named(name, **metadata):
    return StructuredTool.from_function(lambda: 1, name=name, description="", metadata=metadata)


def test_a_declared_effect_beats_the_guess_and_a_guess_allows_no_merge():
    declared, guessed = Catalogue([named("get_a", effect="write"), named("get_b")])
    assert declared.guess == "write"
    assert (guessed.guess, guessed.effect, guessed.mergeable) == ("read", None, False)


def test_only_a_label_of_the_users_makes_a_group(tmp_path):
    (tmp_path / "note.txt").write_text("A note.")
    (tmp_path / "listed.json").write_text('[{"name": "ping", "description": "Ping."}]')
    loaded = load_tools("builtin", tmp_path, tmp_path / "listed.json")
    assert {spec.group for spec in Catalogue(loaded)} == {""}
    moved = loaded[0].model_copy(update={"metadata": {**loaded[0].metadata, "source": "sums"}})
    own = [named("a", source="mail"), named("b"), named("c", source="python"), named("d", source="builtin")]
    assert [spec.group for spec in Catalogue([moved, *own, *loaded[1:]])[:5]] == ["sums", "mail", "", "", ""]


def test_writes_overlap_only_if_the_tool_says_so():
    tools = [named("a", overlap=True), named("b", overlap="no"), named("c")]
    assert [spec.overlaps for spec in Catalogue(tools)] == [True, False, False]


def test_the_benchmark_hides_the_method_and_counts_both_errors(tmp_path):
    paths = {
        "/a": {"get": {"operationId": "getA", "summary": "Frobs"}, "post": {"summary": "Find parts"}},
        "/b": {"get": {"operationId": "GET_b"}},
    }
    (tmp_path / "api.json").write_text(json.dumps({"paths": paths}))
    tools = [effects.without_method(tool) for tool in effects.operations(tmp_path / "api.json")]
    assert effects.row("API", "Both", tools)[2:] == [1, 1, 2, 1, 1]
