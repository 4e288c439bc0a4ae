import builtins
import keyword

import pytest
from hypothesis import given
from hypothesis import strategies as st

from planfold.configs import Settings
from planfold.plan.check.checker import check_plan
from planfold.plan.interpret.builtins import BUILTINS
from planfold.plan.syntax import ENDINGS, LLM
from planfold.tools.core.catalogue import Catalogue
from planfold.tools.core.names import RESERVED, plan_names
from tests.tools.helpers import described, spec_of


def called_by(plan, tools):
    checker = check_plan(plan, Catalogue(tools).by_plan_name, Settings())
    assert not checker.errors
    return [site.tool.name for step in checker.steps for site in step.sites.values()]


def test_the_reserved_names_are_the_language_s_own_words_and_its_python_built_ins():
    assert {*ENDINGS, LLM.name, "attempt", "paginate", "group_by"} == RESERVED - set(dir(builtins))
    assert {LLM.name} == RESERVED - BUILTINS.keys()


def test_a_tool_named_as_any_function_of_the_language_can_be_called():
    tools = [described(name) for name in sorted(name for name in BUILTINS.keys() | RESERVED if name.isidentifier())]
    plan = "\n".join(f"r{number} = {spec.plan_name}()" for number, spec in enumerate(Catalogue(tools)))
    assert called_by(plan, tools) == [tool.name for tool in tools]


def test_a_tool_does_not_take_a_reserved_function_s_place():
    assert called_by("a = sorted([2, 1])\nb = sorted_()", [described("sorted")]) == ["sorted"]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["crm/find", "crm.find", "crm-find"], ["crm_find", "crm_find_2", "crm_find_3"]),
        (["crm.find", "crm_find"], ["crm_find_2", "crm_find"]),
        (["class", "class_", "sorted"], ["class__2", "class_", "sorted_"]),
        (["3d", "PDF&URLTool", "查询", "ﬁnd"], ["_3d", "PDF_URLTool", "查询", "find"]),
    ],
)
def test_plan_names(names, expected):
    assert plan_names(names, RESERVED) == expected


def test_parameters_get_identifiers_too():
    spec = spec_of(described(**{"from": {}, "X-Id": {}, "max": {}}))
    assert spec.aliases == {"from_": "from", "X_Id": "X-Id", "max": "max"}


@given(st.lists(st.text("a_2-. é①", max_size=4) | st.sampled_from(["if", "if_", "max", "None"]), unique=True))
def test_any_names_become_distinct_identifiers(names):
    chosen = plan_names(names, RESERVED)
    assert len(set(chosen)) == len(names)
    assert all(name.isidentifier() and not keyword.iskeyword(name) and name not in RESERVED for name in chosen)
