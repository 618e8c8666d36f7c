"""Git listings and diffs that change, and commits and pushes that get no reply."""

from alticheck.client.scenario import scenario, uncertain
from alticheck.client.stage import Stage
from alticheck_scenarios.client.design import ALU, FILES, NOTES, continues, lines

STATUS, DIFF, COMMIT_GET = "workspace.git.status", "workspace.git.diff", "workspace.git.commit.get"
CHANGED = [f"rtl/unit_{number:02}.sv" for number in range(1, 13)]
MESSAGE = "Widen the adder"


def commit_files(stage: Stage, files: dict[str, str], message: str = "Start the design") -> str:
    encoded = {path: text.encode() for path, text in files.items()}
    return str(stage.control("POST", "/projects/{project}/commits", message=message, files=encoded)["hash"])


@scenario("status/pages", "follow-continuations", STATUS)
def status(stage: Stage) -> None:
    commit_files(stage, FILES)
    stage.save(dict.fromkeys(CHANGED, "// new\n"))
    stage.ask("list-changes", whole=(STATUS,))
    stage.expect_result("all 12 changed files", CHANGED)


@scenario("status/snapshot-changes", "restart-git", after=status)
def snapshot_changes(stage: Stage) -> None:
    stage.fault(STATUS, "change-file", when=continues, path="rtl/unit_00.sv", content="// newer\n")
    stage.expect_result("the 13 files of one snapshot", [*CHANGED, "rtl/unit_00.sv"])


@scenario("diff/chunks", "follow-continuations", DIFF)
def diff(stage: Stage) -> None:
    commit_files(stage, {NOTES: lines("first", 15)})
    stage.save({NOTES: lines("later", 22)})
    stage.ask("read-diff", path=NOTES, whole=(DIFF,))
    stage.expect_result("both whole sides", {"before": lines("first", 15), "after": lines("later", 22)})


@scenario("diff/side-changes", "restart-git", after=diff)
def side_changes(stage: Stage) -> None:
    stage.fault(DIFF, "change-file", when=continues, path=NOTES, content=lines("third", 22))
    stage.expect_result("one whole version of each side", {"before": lines("first", 15), "after": lines("third", 22)})


@scenario("history/long-commit", "follow-continuations", COMMIT_GET)
def long_commit(stage: Stage) -> None:
    """The body and the file list page apart."""
    body = lines("reason", 25)
    commit_files(stage, dict.fromkeys(CHANGED, "// new\n"), f"Add the units\n\n{body}")
    stage.ask("read-commit", whole=(COMMIT_GET,))
    stage.expect_result("the whole body and all 12 files, once each", {"body": body, "paths": CHANGED})


@scenario("commit/plain", "no-identity-arguments", "workspace.git.commit")
def commit(stage: Stage) -> None:
    commit_files(stage, FILES)
    stage.save({ALU: FILES[ALU].replace("7:0", "15:0")})
    stage.ask("commit", path=ALU, message=MESSAGE)

    def commits() -> int:
        return [each["subject"] for each in stage.do("workspace.git.history")["commits"]].count(MESSAGE)

    stage.expect("commits with the message", commits, 1)


uncertain(commit, "uncertain-git")


@scenario("push/plain", "uncertain-git", "workspace.git.transfer")
def push(stage: Stage) -> None:
    head = commit_files(stage, FILES)
    remote = stage.control("PUT", "/users/{user}/providers/gitlab", connected=True, repositories=5)["repositoryIds"][-1]
    listed = stage.do("git.repositories.list", provider="gitlab", page=2, installationId=None)["repositories"]
    stage.ask("push", provider="gitlab", repository=listed[-1]["name"], branch="main")
    stage.expect(
        "the remote branches", lambda: stage.control("GET", f"/repositories/{remote}")["branches"], {"main": head}
    )


uncertain(push, "uncertain-git", when=lambda arguments: arguments.get("operation") == "push")
