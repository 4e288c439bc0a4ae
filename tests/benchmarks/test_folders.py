import pytest

from benchmarks.quality import __main__ as quality
from benchmarks.quality.folders import is_right, load_questions
from planfold.models import ScriptedModel


@pytest.mark.parametrize(
    ("asked", "answer", "passes"),
    [
        ("Where is the mill", "It is on Tanner's Lane. The bridge was built in 1786.", True),
        ("Where is the mill", "It is on Tanner's Lane.", False),
        ("Where is the mill", "<data>Tanner's Lane, 1786</data>", False),
        ("Which is older", "The bridge is from 1786 and the church from 1412, so the church is older.", True),
        ("Which is older", "The church is from 1412 and the bridge from 1786, so the bridge is the oldest.", False),
        ("Are taxis", "No, taxis are refunded.", False),
        ("Who is the vicar", "The results do not say.", True),
        ("Who is the vicar", "The vicar is St Osyth.", False),
    ],
)
def test_the_rule_passes_only_whole_and_right_answers(asked, answer, passes):
    [question] = [question for question in load_questions("tune") if question.request.startswith(asked)]
    assert is_right(question, answer) is passes


def test_the_two_sets_share_no_folder():
    assert {q.folder for q in load_questions("tune")}.isdisjoint(q.folder for q in load_questions("report"))


def test_a_model_that_never_knows_passes_only_what_is_not_there(tmp_path, capsys):
    model = ScriptedModel(lambda prompt: "Sorry, I do not know.")
    quality.measure(quality.parse(["folders", "--results", str(tmp_path)]), model)
    assert "| **all** | 5/30 " in capsys.readouterr().out
