import pytest

from planfold.nodes.small_comparison import comparison_grammar, concluded


@pytest.mark.parametrize(
    ("reply", "ending"),
    [
        ("Elm: 900 seats. Oak: 1,140 seats. The larger number is", " 1,140.\nAnswer: Oak"),
        ("St. Elm: 1850. Oak: 1902. The earlier year is", " 1850.\nAnswer: St. Elm"),
        ("Elm: 2 km. Oak: 900 m. The larger number is", " unclear, since the units differ."),
        ("Elm: 5. Oak: 5. The larger number is", " neither: the figures are the same."),
        ("Oak is older.", ""),
    ],
)
def test_the_program_compares_the_figures(reply, ending):
    assert concluded(reply) == reply + ending


def test_only_a_comparison_of_two_searched_things_is_constrained():
    found = {"Elm": "Elm has 85 rooms.", "Oak": "Oak has 60."}
    assert '"85"' in comparison_grammar("Which has more rooms, Elm or Oak?", found).partition("Oak")[0]
    assert comparison_grammar("Which is a hotel, Elm or Oak?", found) is None
    assert comparison_grammar("Which has more rooms, Elm or Oak?", found | {"Oak": "No figure."}) is None
