import sqlite3
from contextlib import closing

import pytest

from planfold.configs import UsageError
from planfold.tools.core.catalogue import Catalogue
from planfold.tools.core.errors import ToolError
from planfold.tools.core.signature import signature
from planfold.tools.sources import database
from tests.sources.helpers import load, save

SHOP = """
CREATE TABLE products(id INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE "order lines"(id INTEGER, product INTEGER REFERENCES products(id));
INSERT INTO products VALUES (1, 'mug'), (2, 'teapot');
INSERT INTO "order lines" VALUES (7, 2);
"""
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT {} FROM n"


@pytest.fixture
def path(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "my shop #1?.db")) as connection:
        connection.executescript(SHOP)
    return path


def query(path, sql, *parameters):
    return load(path)["query_database"].invoke({"sql": sql, "parameters": list(parameters)})


def test_the_planner_sees_the_schema(path):
    tools = load(path)
    lines = '"order lines"(id INTEGER, product INTEGER -> products.id)'
    assert lines in signature(Catalogue(tools.values())[0])
    assert tools["describe_tables"].invoke({"table": "order lines"}) == lines
    with pytest.raises(ToolError, match="Did you mean 'products'"):
        tools["describe_tables"].invoke({"table": "product"})


def test_a_broken_view_is_named(path):
    with closing(sqlite3.connect(path)) as writer:
        writer.execute("CREATE VIEW sales AS SELECT * FROM gone")
    assert "sales [cannot be read: SQLite: no such table" in load(path)["describe_tables"].invoke({})


def test_rows_are_data(path):
    joined = 'SELECT p.id, l.id FROM products p JOIN "order lines" l ON l.product = p.id WHERE name = ?'
    assert query(path, joined, "teapot") == [{"id": 2, "id_2": 7}]
    assert query(path, joined, "' OR 1 --") == []
    assert query(path, "SELECT sum(value) AS total FROM json_each('[1, 2]');") == [{"total": 3}]


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM products",
        "WITH x AS (SELECT 1) UPDATE products SET name = ''",
        "SELECT 1; DROP TABLE products",
        "CREATE TEMP TABLE t(a)",
        "PRAGMA user_version = 5",
        "ATTACH '{folder}/other.db' AS other",
        "VACUUM INTO '{folder}/copy.db'",
    ],
)
def test_nothing_is_written(path, sql):
    before = path.read_bytes()
    with pytest.raises(ToolError):
        query(path, sql.format(folder=path.parent))
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


def test_rows_that_another_program_has_just_written_are_seen(path):
    with closing(sqlite3.connect(path, isolation_level=None)) as writer:
        writer.executescript("PRAGMA journal_mode = WAL; INSERT INTO products VALUES (3, 'cup')")
        assert query(path, "SELECT count(*) AS n FROM products") == [{"n": 3}]


def test_limits(path, monkeypatch):
    assert len(query(path, ENDLESS.format("i") + " LIMIT 20000")) == 20_000
    monkeypatch.setattr(database, "MAX_ROWS", 10_000)
    with pytest.raises(ToolError, match="more than 10,000 rows"):
        query(path, ENDLESS.format("i"))
    monkeypatch.setattr(database, "MAX_SECONDS", 0.05)
    with pytest.raises(ToolError, match="ran for more than"):
        query(path, ENDLESS.format("count(*)"))


@pytest.mark.parametrize(("content", "words"), [("", "has no tables"), ("name,price\n" * 99, "not a database")])
def test_a_file_that_is_no_database(tmp_path, content, words):
    with pytest.raises(UsageError, match=words):
        load(save(tmp_path / "shop.sqlite", content))
