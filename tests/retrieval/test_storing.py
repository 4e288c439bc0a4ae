import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from planfold.configs import UsageError
from planfold.retrieval import ToolIndex
from planfold.retrieval.store import IndexWarning
from tests.helpers import ROOT
from tests.retrieval.helpers import Counting, names, office


def embedded(tools, path, salt=""):
    index = ToolIndex(tools, embeddings=(embeddings := Counting(salt)), path=path)
    assert names(index.search("send an email", 1)) == ["send_email"]
    return [text.partition(":")[0] for text in embeddings.seen if ":" in text]


def change(folder, statement):
    with closing(sqlite3.connect(folder / "index.sqlite", isolation_level=None)) as database:
        database.execute(statement)


def test_only_new_and_changed_tools_are_computed(tmp_path):
    assert len(embedded(office(), tmp_path)) == 14
    assert embedded(office(), tmp_path) == []
    assert embedded(office(set_alarm="Ring.", feed_cat="Feed the cat."), tmp_path) == ["set alarm", "feed cat"]
    assert embedded(office()[1:], tmp_path) == []
    assert "get_weather" not in names(ToolIndex(office()[1:], embeddings=Counting(), path=tmp_path).search("weather"))


def test_another_embedder_of_the_same_name_and_width_is_told_apart(tmp_path):
    embedded(office(), tmp_path)
    assert len(embedded(office(), tmp_path, "other")) == 14


def test_a_damaged_record_is_computed_again(tmp_path):
    embedded(office(), tmp_path)
    change(tmp_path, "UPDATE records SET value = zeroblob(length(value)) WHERE rowid = 3")
    assert len(embedded(office(), tmp_path)) == 1


def test_a_damaged_file_is_set_aside(tmp_path):
    (tmp_path / "index.sqlite").write_bytes(b"not an index" * 500)
    with pytest.warns(IndexWarning, match="damaged"):
        assert len(embedded(office(), tmp_path)) == 14
    assert (tmp_path / "index.damaged").exists()


def test_a_newer_format_is_refused(tmp_path):
    embedded(office(), tmp_path)
    change(tmp_path, "PRAGMA user_version = 2")
    with pytest.raises(UsageError, match="Upgrade Planfold"):
        embedded(office(), tmp_path)


def test_two_processes_build_one_index(tmp_path):
    script = (
        "import sys; from planfold.retrieval import ToolIndex; from tests.retrieval.helpers import *;"
        "ToolIndex(office(**{f't{n}': f'Tool {n}' for n in range(900)}), embeddings=Counting(), path=sys.argv[1])"
    )
    builders = [subprocess.Popen([sys.executable, "-c", script, tmp_path], cwd=ROOT) for _ in range(2)]
    assert [builder.wait() for builder in builders] == [0, 0]
    assert embedded(office(**{f"t{n}": f"Tool {n}" for n in range(900)}), tmp_path) == []
