import pytest

from planfold.configs import Settings, UsageError
from planfold.tools import load_tools
from planfold.tools.core.errors import ToolWarning
from planfold.tools.loading import sources_with_builtins
from tests.sources.helpers import save

SHOP = [
    {"name": "get_order", "effect": "read", "description": ""},
    {"name": "delete_order", "effect": "write", "description": ""},
    {"name": "lookup", "description": ""},
]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "shop.json", SHOP)
    save(tmp_path / "old" / "shop.json", SHOP[2:])
    save(tmp_path / "notes" / "a.md", "Milk")
    save(tmp_path / "mine.py", "def lookup(): ...\ndef calculator(): ...")


def names(*sources, **options):
    return [tool.name for tool in load_tools(*sources, **options)]


def test_sources_keep_their_order_and_load_once(tmp_path):
    expected = ["search_documents", "read_document", "list_documents", "get_order", "delete_order", "lookup"]
    assert names("notes", "shop.json", tmp_path / "shop.json") == names(["notes", "shop.json"]) == expected


def test_clashing_tools_are_named_after_their_sources():
    found = names("shop.json", "old/shop.json", "mine.py", include="lookup")
    assert found == ["shop__lookup", "shop_2__lookup", "mine__lookup"]


def test_a_built_in_gives_way():
    assert names("builtin", "mine.py", include="calculator") == ["builtin__calculator", "calculator"]
    assert "calculator" in names("builtin")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"include": "*_ORDER"}, ["get_order", "delete_order"]),
        ({"include": ["*_order", "lookup"], "exclude": "delete_*"}, ["get_order", "lookup"]),
        ({"read_only": True}, ["get_order"]),
        ({"settings": Settings(exclude_tools=["*_order"])}, ["lookup"]),
        ({"settings": Settings(read_only=True)}, ["get_order"]),
    ],
)
def test_filters(options, expected):
    assert names("shop.json", **options) == expected


def test_a_pattern_that_matches_nothing_is_pointed_out():
    with pytest.warns(ToolWarning, match="matches no tool. Did you mean 'delete_order'"):
        names("shop.json", exclude="delete_orders")


@pytest.mark.parametrize(
    ("sources", "options", "words"),
    [
        ([], {}, "at least one"),
        ([" "], {}, "empty"),
        ([print], {}, "a name, a path or a URL"),
        (["shops.json"], {}, "does not exist.*Did you mean 'shop.json'"),
        (["notes", "builtins"], {}, "Did you mean 'builtin'"),
        (["shop.json"], {"exclude": "*"}, "leave none of the 3"),
        (["mine.py"], {"read_only": True}, "declared as a read"),
    ],
)
def test_errors(sources, options, words):
    with pytest.raises(UsageError, match=words):
        load_tools(*sources, **options)


@pytest.mark.parametrize(
    ("given", "used"),
    [([], ["builtin"]), (["notes"], ["notes", "builtin"]), (["mine.py"], ["mine.py"]), (["builtin", "notes"], None)],
)
def test_the_command_line_adds_built_ins_to_data(given, used):
    assert sources_with_builtins(given) == (used or given)
