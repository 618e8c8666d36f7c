"""A project's Git source."""

from collections.abc import Callable
from functools import partial

from alticheck.checking import Project, Scratch, Session, Untested, assert_refused, checks
from alticheck.dialect import kinds
from alticheck.dialect.fields import is_named, leaves
from alticheck.resources.existing import any_project
from alticheck.topics.git.driver import FULL_HASH
from alticheck.topics.jobs.side_effects import has_side_effect, jobs_started, time_a_job
from alticheck.topics.projects import source
from alticheck.topics.projects.source import DELETE, GET, PUT, SOURCE
from alticheck.topics.projects.source_repository import made_up_source, real_source

_REFS = "workspace.git.refs"
_REMOVED = ("removed", "deleted", "disconnected", "existed", "wasremoved", "changed")


@checks("source.round-trip", tool=GET, depth="smoke")
def test_source_is_given_or_null(session: Session) -> None:
    reply = any_project(session).call(GET)

    assert reply.ok
    assert reply[SOURCE] is None or reply.child(SOURCE).mentions("https://"), "null, or a source with its URL"


@checks("source.round-trip", tool=GET, depth="smoke")
def test_saved_source_is_shown(project: Project) -> None:
    wanted = source.new_source(project, "gitlab", "altifigence_cloud") | {"defaultBranch": "develop"}
    if not source.shows(project.do(PUT, wanted), wanted):
        raise source.wrong_source(PUT, "the saved `source`")

    source.assert_kept(project, wanted)


@checks("source.round-trip", tool=GET)
def test_source_is_null_until_saved_and_belongs_to_its_project(project: Project, scratch: Scratch) -> None:
    project.do(PUT, source.new_source(project))

    assert scratch.bare().call(GET)[SOURCE] is None


@checks("source.round-trip", "source.values", "source.remote-url", tool=PUT, depth="smoke")
def test_each_provider_and_mode_is_saved(project: Project) -> None:
    for provider, mode, branch in (("github", "local", "main"), ("gitlab", "altifigence_cloud", "release/v1")):
        wanted = source.new_source(project, provider, mode) | {"defaultBranch": branch}

        reply = project.call(PUT, wanted)

        assert reply.ok
        assert source.shows(reply, wanted), "the saved `source`"
        source.assert_kept(project, wanted)


FLAWS: dict[str, list[dict[str, str]]] = {
    "source.values": [{"provider": "bitbucket"}, {"provider": ""}, {"executionMode": "cloud"}, {"executionMode": ""}],
    "source.remote-url": [
        {"remoteUrl": "http://github.com/alticheck/example"},
        {"remoteUrl": "git@github.com:alticheck/example.git"},
        {"remoteUrl": "ssh://git@github.com/alticheck/example.git"},
        {"remoteUrl": "https://gitlab.com/alticheck/example"},
        {"remoteUrl": "https://github.com/alticheck/example", "provider": "gitlab"},
        {"remoteUrl": "https://github.com.invalid/alticheck/example"},
        {"remoteUrl": f"https://{'x' * 64}github.com/alticheck/example"},  # too long a label to name any host
        {"remoteUrl": "https://host.invalid/github.com/alticheck/example"},
        {"remoteUrl": "https://github.com@host.invalid/alticheck/example"},
        {"remoteUrl": "https://github.com/"},
        {"remoteUrl": "not a URL"},
    ],
}


@checks("source.values", tool=PUT)
def test_other_providers_and_modes_are_refused(project: Project) -> None:
    _all_are_refused(project, FLAWS["source.values"])


@checks("source.remote-url", tool=PUT)
def test_url_that_is_no_https_repository_at_the_provider_is_refused(project: Project) -> None:
    _all_are_refused(project, FLAWS["source.remote-url"])


def _all_are_refused(project: Project, flaws: list[dict[str, str]]) -> None:
    project.do(PUT, source.new_source(project))

    for flaw in flaws:
        assert_refused(partial(project.call, PUT, source.new_source(project) | flaw), partial(source.saved, project))


@checks("source.no-side-effects", tool=PUT)
def test_saving_fetches_no_files(fresh_project: Project) -> None:
    """A project that has had a source would hold the fetched files already."""
    _saving_leaves_alone(fresh_project, _files_and_commits, "no file or commit to be fetched")


@checks("source.no-side-effects", tool=PUT, needs=["usage"])
def test_saving_starts_no_job(session: Session, fresh_project: Project) -> None:
    time_a_job(session)

    _saving_leaves_alone(fresh_project, jobs_started, "no job")


def _files_and_commits(project: Project) -> object:
    refs = project.call(_REFS) if project.session.offers(_REFS) else None
    return project.snapshot(), set(filter(FULL_HASH, leaves(refs.payload if refs and refs.succeeded else None)))


def _saving_leaves_alone(project: Project, look: Callable[[Project], object], expected: str) -> None:
    """With a repository that does not exist, the check can fail but cannot pass."""
    try:
        save = real_source(project)
    except Untested:
        assert not has_side_effect(project, made_up_source, look), expected
        raise
    assert not has_side_effect(project, save, look), expected


@checks("source.round-trip", tool=DELETE, depth="smoke")
def test_delete_says_whether_it_removed_a_source(project: Project) -> None:
    wanted = source.new_source(project)
    project.do(PUT, wanted)
    source.assert_kept(project, wanted)

    removing = project.call(DELETE)
    assert removing.ok
    left = source.saved(project)
    repeat = project.call(DELETE)

    assert repeat.ok
    first, second = source.deletion_results(project, removing, repeat)
    if left and first != second:
        raise source.wrong_source(GET, "no source, as a second deletion found none")
    assert left == [], "no source afterwards"
    assert first != second, "one answer when a source was removed, and another when there was none"
    for path in first.keys() & second.keys():
        if is_named(path, _REMOVED) and kinds.boolean(first[path]):
            assert (first[path], second[path]) == (True, False)
