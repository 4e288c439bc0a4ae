import csv
import re

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from planfold.configs import UsageError
from planfold.graphs import read_rows, write_rows
from tests.helpers import agent_for

THREAD = {"configurable": {"thread_id": "1"}}
KEYS = ["007", "7", "3-4", "Zoë"]
PAY = "lambda key: pay(key)"


class Job:
    """A paused job, and its rows file."""

    def __init__(self, path, keys=KEYS, function=PAY, result="paid"):
        def pay(to: str) -> str:
            self.paid.append(to)
            return result

        self.paid = []
        self.path = path
        self.agent, _ = agent_for([], [pay], checkpointer=InMemorySaver(), approve_writes=True)
        plan = f"answer(len(each({keys!r}, {function}, key=lambda key: key)))"
        self.run = self.agent.invoke({"messages": [], "saved_plan": plan}, THREAD)["run"]
        write_rows(self.run, path)

    def lines(self, delimiter=","):
        with self.path.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file, delimiter=delimiter))

    def save(self, lines, delimiter=",", encoding="utf-8"):
        with self.path.open("w", encoding=encoding, errors="replace", newline="") as file:
            writer = csv.DictWriter(file, list(lines[0]), delimiter=delimiter)
            writer.writeheader()
            writer.writerows(lines)

    def ticked(self, *words):
        return [line | {"approve": word} for line, word in zip(self.lines(), words, strict=True)]

    def decisions(self):
        return read_rows(self.run, self.path).resume["rows"]

    def resume(self):
        self.run = self.agent.invoke(read_rows(self.run, self.path), THREAD)["run"]
        write_rows(self.run, self.path)


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path / "rows.csv")


def test_only_ticked_rows_are_made_and_an_empty_cell_goes_on_waiting(job):
    assert list(job.lines()[0]) == ["key", "status", "approve", "calls", "result", "error", "row_id"]
    job.save(job.ticked("YES", "n", "", "x"))
    job.resume()
    assert sorted(job.paid) == ["007", "Zoë"]
    assert [line["status"] for line in job.lines()] == ["done", "skipped", "waiting", "done"]
    assert [line["result"] for line in job.lines()] == ["paid", "", "", "paid"]
    job.save(job.ticked("", "", "TRUE", ""))
    job.resume()
    assert (job.paid[2:], job.run["status"]) == (["3-4"], "ok")


@pytest.mark.parametrize(
    ("delimiter", "encoding"), [(";", "cp1252"), ("\t", "utf-16"), (",", "ascii"), (",", "mac_roman"), ("|", "utf-8")]
)
def test_the_file_survives_a_spreadsheet(job, delimiter, encoding):
    lines = job.ticked("1", "0", "y", "yes")
    lines[0]["key"] = "7"
    lines[2]["key"] = "04-Mar"
    job.save(lines[::-1], delimiter, encoding)
    assert job.decisions() == {"007": True, "7": False, "3-4": True, "Zoë": True}


def test_the_users_columns_and_separator_are_kept(job):
    lines = job.ticked("yes", "", "", "no")
    job.save([{"note": f"é {place}"} | line for place, line in enumerate(lines)][::-1], ";", "cp1252")
    job.resume()
    assert [(line["key"], line["note"]) for line in job.lines(";")] == [(k, f"é {n}") for n, k in enumerate(KEYS)]
    assert list(job.lines(";")[0])[-1] == "row_id"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda lines: lines[1].update(approve="maybe"), "line 3: `approve` has 'maybe'"),
        (lambda lines: lines[2].update(calls='pay(to="3-5")'), "line 4: `calls` has been edited"),
        (lambda lines: lines[3].update(calls='pay(to="Zoé")'), "line 5: `calls` has been edited"),
        (lambda lines: lines.append(lines[0]), "line 6: the key 007 is a duplicate of line 2"),
        (lambda lines: lines.pop(2), "missing the line with the key 3-4"),
        (lambda lines: lines[2].update(key=""), "line 4: its key is missing"),
        (lambda lines: lines[2].update(key="Zoë"), "line 4: it has the key Zoë, but its row_id is that of 3-4"),
        (lambda lines: lines[2].update(row_id=""), "line 4: its row_id is missing"),
        (lambda lines: [line.pop("approve") for line in lines], "no column 'approve'"),
    ],
)
def test_a_doubtful_file_is_refused(job, change, words):
    lines = job.ticked("yes", "yes", "yes", "yes")
    change(lines)
    job.save(lines)
    with pytest.raises(UsageError, match=words):
        job.decisions()


def test_another_runs_file_is_refused_and_its_ticks_are_not_lost(job, tmp_path):
    job.save(job.ticked("yes", "", "", ""))
    other = Job(tmp_path / "other.csv")
    for use in (read_rows, write_rows):
        with pytest.raises(UsageError, match="from another run"):
            use(other.run, job.path)
    write_rows(job.run, job.path)
    assert job.decisions() == {"007": True}


def test_a_yes_does_not_cover_the_rows_next_call_even_if_that_looks_the_same(tmp_path):
    job = Job(tmp_path / "rows.csv", ["a"], 'lambda key: pay(key) if pay(key) == "paid" else None')
    job.save(old := job.ticked("yes"))
    job.resume()
    assert (job.paid, job.lines()[0]["status"], job.decisions()) == (["a"], "waiting", {})
    job.save(old)
    with pytest.raises(UsageError, match="stale"):
        job.decisions()


def test_a_copy_that_stayed_open_can_add_decisions_but_not_change_them(job):
    first, later, changed = (job.ticked(*words) for words in (["y", "n", "", ""], "ynyn", "nnyn"))
    job.save(first)
    job.resume()
    job.save(later)
    assert job.decisions() == {"3-4": True, "Zoë": False}
    job.save(changed)
    with pytest.raises(UsageError, match="row 007 has been approved already"):
        job.decisions()


def test_no_cell_can_act_as_a_formula(tmp_path):
    keys = ["=1+1", "@a", "-5", "-5+A1", " +1", "a;=b", "a\t=b", "a\n=b"]
    job = Job(tmp_path / "rows.csv", keys, result='=cmd;"=x"; -y')
    job.save(job.ticked(*"y" * len(keys)))
    job.resume()
    pieces = [piece for line in job.lines() for cell in line.values() for piece in re.split("[;\t\n]", cell)]
    assert [piece for piece in pieces if re.match(r'[\s"]*[-=+@]', piece)] == ["-5"]
    assert sorted(job.paid) == sorted(keys)


def test_a_file_that_is_not_a_rows_file_is_left_alone(job, tmp_path):
    (table := tmp_path / "tickets.csv").write_text("key,status\n1,open\n")
    with pytest.raises(UsageError, match="not a rows file"):
        write_rows(job.run, table)
    assert table.read_text() == "key,status\n1,open\n"


def test_a_write_that_fails_leaves_the_old_file(job, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    job.save(job.ticked("y", "", "", ""))
    before = job.path.read_bytes()
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(UsageError, match="No space left"):
        write_rows(job.run, job.path)
    assert (job.path.read_bytes(), list(job.path.parent.glob(".*.rows"))) == (before, [])
