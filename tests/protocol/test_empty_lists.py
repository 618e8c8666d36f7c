"""An open field may show an empty list as null, or by being left out."""

import pytest

from alticheck.dialect import Dialect, Field, Node, kinds, stated
from alticheck.outcomes import Blocked, Violation
from alticheck_contract import tool_named

FILES = Field("files", kinds.array, ("files", "entries"), never=("warnings",))
OTHER_LISTS = {"tags": ["a"], "notes": ["b"]}


def items(data, dialect=None, field=FILES):
    node = Node(data, tool_named("workspace.files.list"), dialect or Dialect({}), {})
    return [each.data for each in node.items(field)]


@pytest.mark.parametrize(
    "data",
    [{"files": None}, {"nextCursor": None, "manifestVersion": "a" * 64}, {"data": {"total": 0}, "warnings": ["old"]}],
)
def test_it_is_empty_if_nothing_else_could_be_the_list(data):
    assert items(data) == []


@pytest.mark.parametrize("shown", [{}, {"files": None}])
def test_it_is_empty_once_its_place_is_known(shown):
    dialect = Dialect({})

    assert items({"files": ["a.sv"]}, dialect) == ["a.sv"]
    assert items(shown | OTHER_LISTS, dialect) == []


def test_a_configured_place_is_empty_if_null_and_blocks_if_it_may_be_mistyped():
    dialect = Dialect({"workspace.files.list:files": "rows"})

    assert items({"rows": None, "tags": ["a"]}, dialect) == []
    with pytest.raises(Blocked):
        items({"row": ["a.sv"]}, dialect)


@pytest.mark.parametrize(
    "data",
    [OTHER_LISTS, {"tree": {"a.sv": 1}}, {"files": {"a": {}}}, {"files": "a.sv"}, {"result": '["a.sv"]'}, "a.sv", None],
)
def test_it_blocks_if_the_list_may_be_there_in_another_form(data):
    with pytest.raises(Blocked):
        items(data)


def test_a_list_that_the_contract_names_must_be_there():
    with pytest.raises(Violation):
        items({}, field=stated("files", "message.contents", kinds.array))
