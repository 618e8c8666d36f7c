import tomllib

import pytest

from alticheck import settings
from alticheck.errors import NoVerdict
from alticheck_contract import TOOLS

CLEAN = """# A staging server
format = 1
url = "http://127.0.0.1:8000/mcp"
tools = ["cloud.identity"]

[identities.viewer]
token_env = "VIEWER_TOKEN"

[fixtures.project]
id = "7d0c5c0e-6f4b-4c53-9c0a-0d6a3b6f1a11"
disposable = true
"""


def load(tmp_path, text):
    (tmp_path / "alticheck.toml").write_bytes(text.encode())
    return settings.load(tmp_path / "alticheck.toml")


@pytest.mark.parametrize("saved", ["\ufeff" + CLEAN, CLEAN.replace("\n", "\r\n"), CLEAN.rstrip()])
def test_file_as_editors_save_it_reads_the_same(tmp_path, saved):
    loaded = load(tmp_path, saved)

    assert loaded == load(tmp_path, CLEAN)
    assert (loaded.tools, loaded.fixtures.project.disposable) == (["altifigence.cloud.identity"], True)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("disposable", "disposible", "line 11: unknown key `disposible`; did you mean `disposable`?"),
        ("true", '"yes"', "line 11: `fixtures.project.disposable`: expected `bool`"),
        ("identities.viewer", "identities.veiwer", "line 6: unknown identity `veiwer`; did you mean `viewer`?"),
        ("cloud.identity", "cloud.identiy", "line 4: unknown tool"),
        ("format = 1", "format = 2", "line 2: this alticheck reads settings of format 1"),
        ("disposable = true", "url = 'x'", "line 11: `url` does not belong in this section"),
        ('id = "', "id = ", "line 10"),
        ("7d0c5c0e-", "", "line 10: `fixtures.project.id` takes the project's UUID"),
        ("VIEWER_TOKEN", "ghp_secret", "line 7: `token_env` takes the upper-case name of an environment variable"),
    ],
)
def test_mistake_is_named_with_its_line(tmp_path, right, wrong, message):
    with pytest.raises(NoVerdict) as raised:
        load(tmp_path, CLEAN.replace(right, wrong))

    assert message in str(raised.value)
    assert "ghp_secret" not in str(raised.value)


def test_init_records_the_offer_so_that_a_vanished_tool_fails(serve, tmp_path):
    def only_reads(cloud):
        cloud.tools = {name: tool for name, tool in cloud.tools.items() if TOOLS[name].topic == "reads"}

    server = serve(modifiers=[only_reads])

    assert server.run("init").code == 0
    written = (tmp_path / "alticheck.toml").read_text()
    assert len(tomllib.loads(written)["tools"]) == 5
    assert "# The identity `outsider` would enable" in written
    assert '# "workspaces.list:projects" = ' in written
    assert server.run("init").code == 2
    assert server.check("--depth", "smoke").code == 0

    del server.cloud.tools["altifigence.cloud.identity"]
    ran = server.check("--depth", "smoke")

    assert (ran.code, ran.tools("fail"), ran.failed_clauses) == (1, {"cloud.identity"}, {"access.catalogue"})


def test_field_that_cannot_be_located_is_blocked_until_the_settings_name_it(serve, tmp_path):
    def two_lists(server, request):
        if request.method == "tools/list":
            page = server.ask(request)[1]["result"]
            request.answer(
                page | {"tools": [{k: v for k, v in tool.items() if k != "outputSchema"} for tool in page["tools"]]}
            )
            return True
        rename = lambda page: page.update(rows=page.pop("projects"), warnings=["slow"])  # noqa: E731
        return request.tool == "workspaces.list" and server.rewrite(request, rename)

    server = serve(two_lists)
    selection = ["--check", "lists/projects-come-in-pages"]

    blocked = server.check(*selection)
    assert blocked.code == 2
    assert '"workspaces.list:projects" = "path.to.field"' in blocked.stdout

    (tmp_path / "alticheck.toml").write_text('[dialect]\n"workspaces.list:projects" = "rows"\n')
    assert server.check(*selection).code == 0
