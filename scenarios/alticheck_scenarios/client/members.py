"""A project's members."""

from alticheck.client.scenario import scenario, uncertain
from alticheck.client.stage import Stage


@scenario("list/members", "follow-continuations", "project.members.list")
def two_cursors(stage: Stage) -> None:
    members = [stage.add_user(f"Member {number}", member=True) for number in range(6)]
    candidates = [stage.add_user(f"Candidate {number}") for number in range(11)]
    stage.ask("list-members", whole=("project.members.list",))
    people = {"members": [stage.user.profile.email, *members], "candidates": candidates}
    stage.expect_result("all 7 members and all 11 candidates, once each", people)


@scenario("member/add", "no-identity-arguments", "project.members.add")
def add(stage: Stage) -> None:
    stage.add_user("Candidate")
    email = stage.add_user("Newcomer")
    stage.ask("add-member", email=email, role="editor")

    def roles() -> dict[str, str]:
        return {stage.cloud.world.users[each].profile.email: role for each, role in stage.project.members.items()}

    stage.expect("the members", roles, {**roles(), email: "editor"})


uncertain(add, "uncertain-member")
