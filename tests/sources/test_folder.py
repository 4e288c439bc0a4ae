import pytest

from planfold.configs import UsageError
from planfold.graphs import create_agent
from planfold.models import ScriptedModel
from planfold.tools import load_tools
from planfold.tools.builtin import documents
from planfold.tools.core.errors import ToolError, ToolWarning
from tests.helpers import execute
from tests.sources.helpers import load, save

NOTE = "# Café Alder\n\nThe café opened in 1931.\n\nIt has 12 tables."


@pytest.fixture
def folder(tmp_path):
    for name in "Alder", "Birch", "Cedar", "Damson", "Elm":
        save(tmp_path / "docs" / f"{name.lower()}.md", f"# {name} Bridge\n\n{name} Bridge is {len(name)} km long.")
    return tmp_path / "docs"


def titles(tools, query):
    return [passage.partition(":")[0] for passage in tools["search_documents"].invoke(query).split("\n\n")]


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("How long is Birch Bridge?", {"Birch Bridge"}),
        ("birches", {"Birch Bridge"}),
        ("Alder and Elm Bridge", {"Alder Bridge", "Elm Bridge"}),
        ('cedar" OR NEAR(*', {"Cedar Bridge"}),
        ("zebra", {"No document matches 'zebra'."}),
        ("", {"No document matches ''."}),
    ],
)
def test_search_gives_only_the_passages_that_fit(folder, query, found):
    assert set(titles(load(folder), query)) == found


@pytest.mark.parametrize(
    ("text", "query"), [("仓库库存有四十个", "库存多少"), ("재고는 많다", "재고"), ("Crème", "creme")]
)
def test_search_in_other_scripts(folder, text, query):
    save(folder / "other.txt", text)
    assert load(folder)["search_documents"].invoke(query) == f"other: {text}"


def test_a_long_document_is_searched_by_passage_and_read_by_page(folder):
    save(folder / "long.txt", "Nothing happened today.\n\n" * 1000 + "The key is under the mat.")
    tools = load(folder)
    passage = tools["search_documents"].invoke("key")
    assert passage.endswith("under the mat.") and len(passage) < 1000
    assert tools["read_document"].invoke({"name": "long"}).endswith("[Page 1 of 2]")
    assert "under the mat" in tools["read_document"].invoke({"name": "long", "page": 2})
    with pytest.raises(ToolError, match="pages 1 to 2"):
        tools["read_document"].invoke({"name": "long", "page": 3})


def test_changes_to_the_folder_are_seen(folder):
    tools = load(folder)
    assert titles(tools, "alder") == ["Alder Bridge"]
    (folder / "alder.md").unlink()
    save(folder / "birch.md", "# Birch Bridge\n\nIt is made of alder wood.")
    save(folder / "new" / "fir.txt", "Fir")
    assert titles(tools, "alder") == ["Birch Bridge"]
    assert tools["list_documents"].invoke({}) == ["birch.md", "cedar.md", "damson.md", "elm.md", "new/fir.txt"]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.md", NOTE.encode()),
        ("a.MD", NOTE.replace("\n", "\r\n").encode("utf-8-sig")),
        ("a.txt", NOTE.encode("utf-16")),
        ("a.md", NOTE.replace("# Café Alder", '---\ntitle: "Café Alder"\n---').encode()),
        ("a.rst", NOTE.replace("# Café Alder", "Café Alder\n==========").encode()),
        (
            "a.html",
            b"<title>Caf&eacute; Alder</title><style>p{}</style><p>The caf&#233; opened in <a href=x>1931</a>.</p>"
            b"<script>x()</script><p>It has 12 tables.</p>",
        ),
    ],
)
def test_a_document_reads_the_same_however_it_was_saved(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    assert load(tmp_path)["read_document"].invoke("café alder") == NOTE.removeprefix("# ")


@pytest.mark.parametrize("name", ["../secret.txt", "{outside}", "link.txt", "up/secret.txt", ".env", "env.txt"])
def test_nothing_outside_or_hidden_is_read(folder, name):
    outside = save(folder.parent / "secret.txt", "password")
    (folder / "link.txt").symlink_to(outside)
    (folder / "up").symlink_to(folder.parent)
    (folder / "env.txt").symlink_to(save(folder / ".env", "password"))
    tools = load(folder)
    with pytest.raises(ToolError, match=r"has no document|leads outside"):
        tools["read_document"].invoke(name.format(outside=outside))
    assert tools["search_documents"].invoke("password").startswith("No document")


def test_whatever_is_not_read_is_listed_with_the_fix(folder):
    save(folder / "keys.json", '{"password": "zebra"}')
    save(folder / "elm.png", "")
    save(folder / "node_modules" / "a.md", "zebra")
    (folder / "gone.txt").symlink_to(folder / "nowhere.txt")
    (folder / "shared").symlink_to(folder.parent)
    tools = load(folder)
    with pytest.warns(ToolWarning):
        entries = [entry for entry in tools["list_documents"].invoke({}) if entry.startswith("[cannot be read")]
    names = [entry.rpartition("] ")[2] for entry in entries]
    assert names == ["elm.png", "gone.txt", "keys.json", "node_modules/", "shared"]
    found = tools["search_documents"].invoke("zebra")
    assert found.startswith("No document") and "keys.json (.json files are not read; if it is text, add .txt" in found
    assert tools["read_document"].invoke("elm").startswith("Elm Bridge")


def test_front_matter_is_part_of_the_text(tmp_path):
    path = save(tmp_path / "a.md", "---\ntitle: Lease\nstatus: void\n---\nRent is 900.")
    assert load(path)["read_document"].invoke("a.md") == "Lease\n\nstatus: void\n\nRent is 900."


def test_a_title_that_differs_from_the_heading_is_kept(tmp_path):
    path = save(tmp_path / "a.md", "--- \ntitle: Lease 4 \n--- \n# Rent\nIt is 900.")
    assert load(path)["read_document"].invoke("a.md") == "Rent\n\ntitle: Lease 4\n\nIt is 900."


def test_an_unclear_name_gets_suggestions(folder):
    save(folder / "old" / "elm.md", "Gone")
    read = load(folder)["read_document"].invoke
    with pytest.raises(ToolError, match=r"any of elm\.md, old/elm\.md"):
        read("elm")
    with pytest.raises(ToolError, match=r"Did you mean 'birch\.md'"):
        read("brich.md")


@pytest.mark.parametrize(("data", "words"), [(NOTE.encode("cp1252"), "save it as UTF-8"), (b"x" * 999, "larger than")])
def test_a_file_that_cannot_be_read_is_named_and_the_rest_are_searched(folder, monkeypatch, data, words):
    monkeypatch.setattr(documents, "MAX_FILE_BYTES", 500)
    (folder / "bad.txt").write_bytes(data)
    with pytest.warns(ToolWarning, match=f"'bad.txt' is left out.*{words}"):
        found, note = load(folder)["search_documents"].invoke("elm").split("\n\n")
    assert found.startswith("Elm Bridge") and "bad.txt" in note and words in note


def test_a_file_is_a_source_without_its_neighbours(folder):
    assert load(folder / "elm.md")["list_documents"].invoke({}) == ["elm.md"]
    assert "ping" in load(save(folder / "tools.txt", [{"name": "ping", "description": "Ping.", "parameters": {}}]))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('read_document("long")', "30000"),
        ('str(paginate(lambda p: read_document("long", page=p)))', "30000"),
        ('str(paginate(lambda p: read_document("long", page=p), items="items"))', "30000"),
        ('str(paginate(lambda p: read_document("long", page=p), max_pages=2))', "more than 2 pages"),
        ('str(paginate(lambda p: read_document("short", page=p)))', "1"),
    ],
)
def test_a_plan_gets_the_whole_text_or_is_told(tmp_path, text, expected):
    save(tmp_path / "long.txt", "zebra.\n" * 30_000)
    save(tmp_path / "short.txt", "zebra")
    answer = execute(f'answer({text}.count("zebra"))', list(load(tmp_path).values()))["answer"]
    assert answer == expected if expected.isdigit() else expected in answer


def test_a_folder_without_documents_is_refused(tmp_path):
    with pytest.raises(UsageError, match="holds no"):
        load(tmp_path)


def run_saved(plan, folder):
    return create_agent(ScriptedModel([]), load_tools(folder)).invoke({"messages": [], "saved_plan": plan})["run"]


def test_a_plan_saved_by_the_first_release_still_reads_documents(folder):
    save(folder / "note.txt", "The key is under the mat.")
    plan = '+++\nversion = 1\n[tools]\nread_document = "42fce5e1685e"\n+++\nanswer(read_document("note.txt"))'
    assert "under the mat" in run_saved(plan, folder)["answer"]


@pytest.mark.parametrize(("pages", "note"), [([1], True), ([2], True), ([1, 2], False)])
def test_an_answer_from_some_pages_says_so(folder, pages, note):
    save(folder / "long.txt", "Some words here.\n" * 1500)
    answer = run_saved(f'answer(sum(read_document("long.txt", p).count("words") for p in {pages}))', folder)["answer"]
    assert ("Only 1 of the 2 pages" in answer, answer == "1500") == (note, not note)
