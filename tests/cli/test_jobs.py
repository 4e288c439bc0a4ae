import csv
import json
import os
import pty
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from planfold.cli import view
from planfold.cli.history import History
from planfold.cli.progress import Progress
from tests.helpers import ROOT
from tests.sources.helpers import eventually

REFUND = '''
@tool
def refund(order: int, reason: str = "") -> str:
    """Refund an order."""
    if Path(f"expired-{order}").exists():
        raise ValueError("The card has expired.")
    _note(f"refund {order}")
    while Path(f"slow-{order}").exists():
        time.sleep(0.02)
    return f"R{order}"

refund.metadata = {"effect": "write"}
'''
PLANFOLD = [sys.executable, "-m", "planfold.cli"]
JOB = ["exec", "job.plan"]
ROWS = ["--rows", "rows.csv"]


def write_plan(count, function="lambda n: refund(n)", before=""):
    Path("job.plan").write_text(f"{before}answer(len(each(range(1, {count + 1}), {function}, key=lambda n: n)))")


@pytest.fixture
def refunded(shop):
    with open("tools.py", "a") as tools:
        tools.write(REFUND)
    write_plan(4)
    return lambda: sorted(int(line.split()[1]) for line in shop() if line.startswith("refund"))


def lines(path="rows.csv"):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def statuses(path="rows.csv"):
    return [line["status"] for line in lines(path)]


def tick(*words):
    ticked = [line | {"approve": word} for line, word in zip(lines(), words, strict=True)]
    with open("rows.csv", "w", newline="") as file:
        writer = csv.DictWriter(file, list(ticked[0]))
        writer.writeheader()
        writer.writerows(ticked)


def suggested(err, words):
    return shlex.split(re.search(rf"{words}.*: planfold (.*)", err)[1])


def test_a_pause_is_summed_up_with_its_rare_calls_and_its_gaps(refunded, cli):
    write_plan(300, "lambda n: pay(n) if n == 250 else refund(n, refund(n))", before="refund(0, 'fee')\n")
    err = cli(*JOB)[2]
    assert 'reason = "fee"' in err
    for words in ("300 rows to approve, with 599 calls", "refund x 598", "pay(amount=250)", "`reason` of refund"):
        assert words in err
    assert len(err.splitlines()) < 45


def test_the_printed_commands_take_a_job_through_its_file_and_a_retry(refunded, cli):
    Path("expired-3").touch()
    code, _, err = cli(*suggested(cli(*JOB)[2], "write them to a file")[:-1], "rows.csv")
    assert (code, statuses(), refunded()) == (1, ["waiting"] * 4, [])
    tick("yes", "no", "x", "")
    code, _, err = cli(*suggested(err, "Write yes or no"))
    assert (code, statuses(), refunded()) == (1, ["done", "skipped", "failed", "waiting"], [1])
    code, _, err = cli(*suggested(err, "To approve all"))
    assert (code, "4 rows: 2 done, 1 failed, 1 rejected." in err) == (1, True)
    Path("expired-3").unlink()
    assert (cli(*suggested(err, "To retry"), "--yes")[0], refunded()) == (0, [1, 3, 4])
    assert "--row KEY" in cli("retry")[2]
    assert cli("retry", "--row", "9")[::2] == (2, "planfold: This run has no row '9'.\n")
    assert (cli("retry", "--row", "2", "--yes", *ROWS)[0], statuses()) == (0, ["done"] * 4)


@pytest.mark.parametrize("flag", ["--yes", "--approve"])
def test_no_flag_overrides_a_no(refunded, cli, flag):
    cli(*JOB, *ROWS)
    tick("", "no", "", "yes")
    for mistaken in (["resume", flag], ["resume", flag, "--rows", "rosw.csv"], [*JOB, "--yes", *ROWS]):
        assert (cli(*mistaken)[0], refunded()) == (2, [])
    assert (cli("resume", flag, *ROWS)[0], refunded()) == (0, [1, 3, 4])


def test_a_no_to_a_failed_row_holds_through_a_retry(refunded, cli):
    Path("expired-3").touch()
    cli(*JOB, "--yes", *ROWS)
    Path("expired-3").unlink()
    tick("", "", "no", "")
    assert cli("retry", "--yes", *ROWS)[0] == 2
    cli("retry", *ROWS)
    assert (cli("resume", "--approve", *ROWS)[0], refunded()) == (0, [1, 2, 4])


def test_a_wrong_file_is_refused_before_any_call(refunded, cli):
    Path("tickets.csv").write_text("id\n1\n")
    assert "not a rows file" in cli(*JOB, "--yes", "--rows", "tickets.csv")[2]
    first = suggested(cli(*JOB, *ROWS)[2], "Write yes or no")
    cli(*JOB)
    code, _, err = cli("resume", "--approve", *ROWS)
    assert (code, suggested(err, "from another run"), refunded()) == (2, first, [])


def test_an_ended_runs_rows_can_still_be_written(refunded, cli):
    cli(*JOB, "--yes")
    assert (cli("resume", next(History().all()).id, *ROWS)[0], statuses()) == (0, ["done"] * 4)


def test_a_trial_gives_an_estimate_and_resume_does_the_rest(refunded, cli):
    code, _, err = cli(*JOB, "--yes", "--limit", "2")
    assert (code, refunded(), "2 done, 2 not tried" in err) == (0, [1, 2], True)
    assert re.search("all 4 rows take about .* s and 4 tool calls", err)
    assert (cli("resume", "--yes")[0], refunded()) == (0, [1, 2, 3, 4])


def test_a_larger_budget_goes_on_but_keeps_the_limit(refunded, cli):
    code, _, err = cli(*JOB, "--yes", "--limit", "3", "-s", "max_tool_calls=2")
    assert (code, len(refunded())) == (1, 2)
    assert (cli(*suggested(err, "larger budget"), "--yes")[0], refunded()) == (0, [1, 2, 3])


def test_a_limit_on_a_plan_without_rows_is_refused(refunded, cli):
    Path("job.plan").write_text("for n in range(3):\n    refund(n)")
    assert (cli(*JOB, "--yes", "--limit", "1")[0], refunded()) == (2, [])


def test_a_retry_does_not_go_to_other_servers(refunded, cli):
    Path("expired-1").touch()
    cli(*JOB, "--yes", "-s", 'apis={"shop.json": {"base_url": "http://127.0.0.1:1"}}')
    assert "another `apis`" in cli("retry", "--yes")[2]


def test_two_runs_of_one_job_at_once_make_no_row_twice(refunded):
    write_plan(150)
    both = [subprocess.Popen([*PLANFOLD, *JOB, "-y", "--job", "j"], stderr=subprocess.PIPE, text=True) for _ in "ab"]
    errors = [process.communicate()[1] for process in both]
    assert [process.returncode for process in both] == [0, 0], errors
    assert refunded() == list(range(1, 151))


def test_ctrl_c_writes_the_file_and_an_unknown_row_is_repeated_only_by_name(refunded, cli):
    Path("slow-2").touch()
    command = [*PLANFOLD, *JOB, "-y", *ROWS, "-s", "max_concurrency=1"]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    eventually(lambda: 2 in refunded())
    process.send_signal(signal.SIGINT)
    eventually(Path("rows.csv").exists)
    Path("slow-2").unlink()
    err = process.communicate()[1]
    assert (process.returncode, lines()[0]["calls"]) == (130, "refund(order=1)")
    code, _, err = cli(*suggested(err, "To go on"), "--yes")
    assert (code, statuses(), refunded()) == (1, ["done", "unknown", "done", "done"], [1, 2, 3, 4])
    assert (cli(*suggested(err, "to repeat one"), "--yes")[0], refunded()) == (0, [1, 2, 2, 3, 4])


def test_rows_that_were_ticked_after_ctrl_c_are_made_by_the_next_resume(refunded, cli):
    Path("slow-1").touch()
    cli(*JOB, *ROWS)
    tick("yes", "", "", "")
    process = subprocess.Popen([*PLANFOLD, "resume", *ROWS], stderr=subprocess.PIPE)
    eventually(refunded)
    process.send_signal(signal.SIGINT)
    eventually(lambda: statuses()[0] == "unknown")
    Path("slow-1").unlink()
    process.communicate()
    tick("", "no", "yes", "")
    cli("resume", *ROWS)
    assert (refunded(), statuses()[1:]) == ([1, 3], ["skipped", "done", "waiting"])


@pytest.mark.parametrize(
    ("typed", "made", "left"),
    [("y", [1, 2, 3, 4], []), ("n", [], []), ("r y n f", [1], [["done", "skipped", "waiting", "waiting"]])],
)
def test_a_terminal_is_asked_about_the_rows(refunded, typed, made, left):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, "".join(f"{letter}\n" for letter in typed.split()).encode())
    subprocess.run([*PLANFOLD, *JOB], stdin=terminal, stderr=terminal, env=os.environ | {"NO_COLOR": "1"}, timeout=60)
    assert (refunded(), [*map(statuses, Path().glob("rows-*.csv"))]) == (made, left)


@pytest.mark.parametrize("options", [[], ["--limit", "1"]])
def test_a_plan_is_saved_after_a_pause_although_a_row_failed(refunded, cli, openai, monkeypatch, options):
    Path("expired-1").touch()
    saved = Path("saved.plan").absolute()
    openai.replies = ['answer(len(each([1, 2], lambda n: refund(n, "broken"), key=lambda n: n)))', "Done."]
    assert "will be saved" in cli("run", "Refund them as broken", "--save", "saved.plan", *options)[2]
    monkeypatch.chdir("/")
    assert "Its parameters: reason." in cli("resume", "--approve")[2]
    assert 'reason = "broken"' in saved.read_text()


def test_a_log_gets_lines_of_progress(refunded, cli, monkeypatch):
    monkeypatch.setattr(view, "SECONDS_BETWEEN_LINES", 0.05)
    Path("slow-1").touch()
    assert re.search(r"\d of 4 rows: \d done, 0 failed", cli(*JOB, "-y", "-s", "tool_timeout=0.5")[2])
    Path("slow-1").unlink()


@pytest.mark.parametrize(("limit", "total", "left"), [(None, "10,000", "8 min"), (200, "200", "5 s")])
def test_the_time_left_comes_from_the_rate(limit, total, left):
    now = 0
    progress = Progress(limit, lambda: now)
    event = {"total": 10_000, "done": 0, "failed": 0, "skipped": 0, "unknown": 0, "waiting": 10_000, "prepared": 0}
    progress.update(event)
    now = 5
    progress.update(event | {"done": 98, "failed": 2, "waiting": 9_900})
    assert progress.text() == f"100 of {total} rows: 98 done, 2 failed, 20 a second, {left} left"


def test_a_record_from_before_rows_still_opens(refunded, cli):
    record = json.loads(cli(*JOB, "--yes", "--json")[1])["run"]
    run = next(History().all())
    run.record = {name: value for name, value in record.items() if name not in ("rows", "job", "can_retry", "estimate")}
    History().keep(run)
    assert [cli(*command)[0] for command in (["retry"], ["resume"], ["retry", run.id], ["report"])] == [2, 2, 2, 0]


def test_the_example_runs_as_the_docs_say(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "examples" / "refunds", tmp_path / "refunds"))
    Path("refunds.log").write_text("")
    Path("cards-renewed").unlink(missing_ok=True)
    command = re.search(r"^planfold (exec .*)", (ROOT / "docs" / "jobs.md").read_text(encoding="utf-8"), re.MULTILINE)
    assert command
    assert "40 rows to approve" in cli(*command[1].split())[2]
    assert "38 done, 2 failed" in cli("resume", "--approve", *ROWS)[2]
    Path("cards-renewed").touch()
    assert (cli("retry", "--yes")[0], len(Path("refunds.log").read_text().splitlines())) == (0, 40)
