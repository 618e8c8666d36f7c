import re
from collections import Counter
from fnmatch import fnmatchcase

import pytest

from alticheck_contract import CLAUSES, TOOLS
from alticheck_simulator import Cloud
from alticheck_simulator.defects import DEFECTS, FORMS, TOPICS, WHOLE_SERVER, UnknownDefect, defect
from alticheck_simulator.dialects import dialect
from alticheck_simulator.profiles import plugin

SHORT_NAMES = {tool.short for tool in TOOLS.values()}


def test_every_server_clause_has_a_defect():
    first_clauses = {each.clauses[0] for each in DEFECTS.values()}

    assert first_clauses == {clause.id for clause in CLAUSES.values() if not clause.binds_clients}


def test_every_tool_has_a_defect():
    assert {each.tool for each in DEFECTS.values()} == SHORT_NAMES | {WHOLE_SERVER}


def test_names_are_distinct_and_well_formed():
    declared = Counter(each.name for topic in TOPICS for each in (*topic.defects, *topic.families))

    assert [name for name, count in declared.items() if count > 1] == []
    assert [name for name in declared if not re.fullmatch(r"[a-z]+/[a-z0-9]+(-[a-z0-9]+)*", name)] == []


def test_each_clause_binds_the_blamed_tool():
    unbound = [
        (each.name, clause)
        for each in DEFECTS.values()
        for clause in each.clauses
        if not any(fnmatchcase(tool.short, each.tool) for tool in CLAUSES[clause].tools)
    ]

    assert unbound == []


def test_further_tools_exist():
    globs = {glob for each in DEFECTS.values() for glob in each.also}

    assert [glob for glob in globs if not any(fnmatchcase(name, glob) for name in SHORT_NAMES)] == []


def test_every_defect_can_be_planted_in_a_dialect_and_stays_in_its_cloud():
    def listed(cloud):
        return cloud.answer_list(cloud.tokens["owner"], None).result

    before = listed(Cloud())
    cloud = Cloud(modifiers=[dialect(1)])
    tools, stages, presenter = dict(cloud.tools), dict(cloud.pipeline), cloud.presenter
    inert = []
    for each in DEFECTS.values():
        each(cloud)
        is_same = (cloud.tools, dict(cloud.pipeline)) == (tools, stages) and cloud.presenter is presenter
        if is_same and not each.name.startswith("transport/"):
            inert.append(each.name)
        cloud.tools, cloud.presenter = dict(tools), presenter
        cloud.pipeline.update(stages)

    assert inert == ["protocol/banner-on-stdout", "protocol/body-limit-of-16-mib"]  # they are in the transports
    assert listed(Cloud()) == before


def test_a_defect_of_a_tool_that_the_profile_lacks_changes_nothing():
    cloud = Cloud(modifiers=[plugin, defect("terminals/five-terminals")])

    assert len(cloud.tools) == 5


def test_a_cross_cutting_defect_has_a_form_for_each_tool_that_it_binds():
    assert sum(name.startswith("nda/unguarded@") for name in FORMS) == 41
    assert "nda/unguarded@projects.create" not in FORMS


def test_an_unknown_name_gets_close_matches():
    with pytest.raises(UnknownDefect, match="did you mean search/query-is-a-regex"):
        defect("search/query-is-regex")
