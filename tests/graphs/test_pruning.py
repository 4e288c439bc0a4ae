import pytest

from planfold.prompts.pruning import Pruner
from planfold.prompts.situation import Situation
from planfold.tools.catalogue import Catalogue


def ferry(port: str, company: str = "", minutes: int = 0, cars: bool = False) -> str:
    """Ferries from a port."""


def tide(port: str) -> str:
    """High tide at a port."""


DOVER, CORK, TIDE = 'r1 = ferry(port="Dover")', 'r2 = ferry(port="Cork")', 'r2 = tide(port="Dover")'


def pruned(request, *lines):
    pruner = Pruner(Situation(request, list(Catalogue([ferry, tide]))))
    return ("".join(map(pruner.feed, "\n".join(lines))) + pruner.close()).replace("'", '"').splitlines()


@pytest.mark.parametrize(
    "lines",
    [
        [DOVER, 'r2 = ferry(port="Dover")', "r3 = tide(port=r2)"],
        [DOVER, 'r2 = ferry(port="Dover", cars=True)'],
        [DOVER, TIDE],
        ['r1 = ferry(port="Dover", company="Acme", minutes=30)'],
    ],
)
def test_what_nobody_asked_for_is_dropped(lines):
    assert pruned("Ferries from Dover?", *lines) == [DOVER]


@pytest.mark.parametrize(
    ("request_", "lines"),
    [
        ("Ferries from Dover, Cork", [DOVER, CORK]),
        ("Ferries at high tide in Dover", [DOVER, TIDE]),
        ("Ferries from Dover, and the water level", [DOVER, TIDE]),
        ("Check ferries from Dover twice", [DOVER, 'r2 = ferry(port="Dover")']),
        ("Acme ferries from Dover within 2 hours", ['r1 = ferry(port="Dover", company="Acme", minutes=120)']),
        ("Ferries from Dover", [DOVER, "r2 = tide(port=r1)"]),
        ("Hi", ["Hello, how can I help?"]),
    ],
)
def test_what_was_asked_for_stays(request_, lines):
    assert pruned(request_, *lines) == lines
