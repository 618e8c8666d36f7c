"""IDE and project settings. The contract does not say which keys a patch may hold, so that is found by trial."""

import re
from dataclasses import dataclass

from alticheck.calls.reply import Reply
from alticheck.dialect.fields import Path, is_named, walk
from alticheck.json_types import Arguments
from alticheck.outcomes import Untested, Violation
from alticheck.resources.clock import unix_seconds
from alticheck.resources.files import Project
from alticheck.resources.session import Session

GET, UPDATE = "workspace.settings.get", "workspace.settings.update"
OWN_KEY = "alticheck"

_METADATA = (
    *("projectid", "generation", "scope", "*version*", "*revision*", "*at", "ok", "success"),
    *("*id", "*request*", "*trace*", "*time*", "*ms", "took*", "elapsed*", "duration*", "latency*", "meta.*"),
)
_NDA_KEY = re.compile(r"(?:^|[_.-])(?i:nda)(?:$|[_.-]|[A-Z])|[a-z](?:Nda|NDA)")
_ABOUT_THE_PATCH = re.compile(
    r"valid|known|support|recogni|allow|permit|expected|key|patch|field|propert|argument|param|schema|bad|such|found",
    re.IGNORECASE,
)
_KEYS_TO_TRY = 6


@dataclass(frozen=True)
class Merging:
    """How this server applies a patch, as seen in the `project` settings."""

    root: Path | None
    """The keys that wrap the settings in a reply. None if the server takes no key of the run's own."""
    ignores_empty_patch: bool
    replaces_everything: bool
    null_removes_key: bool


class ObservedSettings:
    """What this worker knows about the server's settings."""

    def __init__(self, session: Session) -> None:
        self.probes: dict[str, Reply] = {}
        """By scope, the answer to a patch with a key of the run's own."""
        self.merging: Merging | None = None
        self.fixture_values: dict[str, dict[Path, object]] = {}
        """By project id, a disposable fixture's `project` settings before the current check changed them."""


def get(project: Project, scope: str) -> Reply:
    return project.call(GET, {"scope": scope})


def try_update(project: Project, scope: str, patch: object) -> Reply:
    _remember_fixture(project)
    return project.call(UPDATE, {"scope": scope, "patch": patch})


def values(reply: Reply) -> dict[Path, object]:
    """The settings' scalars and lists by path, without the reply's metadata."""
    places = ((path, value) for path, value in walk(reply.data) if not isinstance(value, dict))
    return {path: value for path, value in places if not is_metadata(path, value)}


def is_metadata(path: Path, value: object) -> bool:
    return bool(is_named(path, _METADATA) or unix_seconds(value))


def shows(reply: Reply, patch: Arguments) -> bool:
    """Whether each value of the patch stands under its own key."""
    shown = values(reply)
    wanted = [(path, value) for path, value in walk(patch) if not isinstance(value, dict)]
    return all(
        any(at[-len(path) :] == path and found == value for at, found in shown.items())
        or (isinstance(value, str) and len(value) > 12 and reply.mentions(value))
        for path, value in wanted
    )


def takes_any_key(project: Project, scope: str) -> bool:
    probes = project.session.kept(ObservedSettings).probes
    if scope not in probes or not (probes[scope].succeeded or _objects_to_the_patch(probes[scope])):
        probes[scope] = try_update(project, scope, {OWN_KEY: "probe"})
    return probes[scope].ok


def need_any_key(project: Project, scope: str) -> None:
    if not takes_any_key(project, scope):
        _need_a_working_update(project, scope)
        raise Untested("a patch takes only the server's own keys, so none can be built at the limit")


def _objects_to_the_patch(reply: Reply) -> bool:
    said = reply.error.text if reply.error else ""
    return reply.refused and (reply.status in (400, 422) or _ABOUT_THE_PATCH.search(said) is not None)


def _need_a_working_update(project: Project, scope: str) -> None:
    """A server may turn down a key that it does not know, but neither by crashing nor by turning down every patch."""
    probe = project.session.kept(ObservedSettings).probes[scope]
    if not probe.refused:
        probe.require()
    if not _objects_to_the_patch(probe):
        empty = try_update(project, scope, {})
        if empty.describe() == probe.describe():
            raise Violation(probe.tool, "settings.scope", expected="some patch to be accepted", got=probe.describe())


def new_patch(project: Project, scope: str) -> Arguments:
    """A patch that the server takes and that changes a value. For a real user's `ide`, see `ide_settings.changing`."""
    _remember_fixture(project)
    if takes_any_key(project, scope):
        return {OWN_KEY: project.session.unique()}
    present = [(path, value) for path, value in values(get(project, scope)).items() if not is_nda(path)]
    changeable = [(path, value) for path, value in present if isinstance(value, int)]
    for path, value in sorted(changeable, key=lambda each: type(each[1]) is int)[:_KEYS_TO_TRY]:
        for keys in _endings(path):
            if try_update(project, scope, _nest(keys, value)).ok:
                return _nest(keys, changed(value))
    _need_a_working_update(project, scope)
    raise Untested(f"no key was found that a patch of the `{scope}` settings may hold")


def _remember_fixture(project: Project) -> None:
    session = project.session
    kept = session.kept(ObservedSettings).fixture_values
    if not session.guard.owns(project.id) and project.id not in kept and session.offers(GET):
        reply = get(project, "project")
        kept[project.id] = values(reply) if reply.succeeded else {}


def tidy_fixture(session: Session) -> None:
    """Take the run's keys out of a disposable fixture's settings, and restore the values that it changed."""
    kept = session.kept(ObservedSettings).fixture_values
    while kept:
        project_id, before = kept.popitem()
        project = Project(session.owner, project_id)
        now = values(get(project, "project"))
        added = {next((key for key in path if key.startswith(OWN_KEY)), None) for path in now.keys() - before.keys()}
        if patch := dict.fromkeys(filter(None, added)):
            project.call(UPDATE, {"scope": "project", "patch": patch})
        for path, value in before.items():
            if isinstance(value, int) and now.get(path, value) != value:  # only where unknown keys are refused
                for keys in _endings(path):
                    if project.call(UPDATE, {"scope": "project", "patch": _nest(keys, value)}).succeeded:
                        break


def nda_values(project: Project) -> dict[Path, object]:
    """The values in the settings whose keys speak of an NDA."""
    return {path: value for path, value in values(get(project, "project")).items() if is_nda(path)}


def nda_patches(project: Project) -> list[Arguments]:
    """Patches that may aim at the NDA record: at what the settings show, and at its likeliest key."""
    shown = list(nda_values(project).items())[:1]
    return [*(_nest(keys, not value) for path, value in shown for keys in _endings(path)), {"nda": {"enabled": False}}]


def is_nda(path: Path) -> bool:
    return any(_NDA_KEY.search(key) for key in path)


def changed(value: int) -> int:
    """A flag's opposite, or the number next to this one."""
    return not value if isinstance(value, bool) else value ^ 1


def _endings(path: Path) -> list[Path]:
    """Shortest first. A reply may wrap the settings in keys that a patch has to leave out."""
    return [path[start:] for start in reversed(range(len(path)))]


def _nest(path: Path, value: object) -> Arguments:
    return {path[0]: _nest(path[1:], value) if path[1:] else value}
