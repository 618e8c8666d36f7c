"""`alticheck.toml`: what the harness cannot find out by itself. It names variables, never secrets."""

import difflib
import os
import re
import tomllib
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import msgspec

from alticheck.errors import NoVerdict
from alticheck_contract import PREFIX, TOOLS

FORMAT = 1

IdentityName = Literal["admin", "editor", "viewer", "outsider", "read_only", "legacy", "second_session"]

_LARGEST_BYTES = 1024 * 1024
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]*")


class Section(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    pass


class ControlSettings(Section, kw_only=True):
    url: str | None = None
    token_env: str = "ALTICHECK_CONTROL_TOKEN"


class Identity(Section, kw_only=True):
    token_env: str


class FixtureProject(Section, kw_only=True):
    id: str
    disposable: bool = False


class FixtureRepository(Section, kw_only=True):
    provider: Literal["github", "gitlab"]
    id: str
    installation_id: str | None = None
    page: int = 1


class Fixtures(Section, kw_only=True):
    project: FixtureProject | None = None
    nda_project: FixtureProject | None = None
    nda_settings_key: str | None = None
    repository: FixtureRepository | None = None


class Settings(Section, kw_only=True):
    format: int = FORMAT
    url: str | None = None
    stdio: str | None = None
    ca_file: str | None = None
    transition_seconds: Annotated[float, msgspec.Meta(gt=0, le=86_400)] = 120.0
    """How long a deletion, a runtime or a job may take to reach its next state."""
    tools: list[str] = []
    """The tools that must be on offer. The run answers for these and for any other that is. The file may give globs."""
    headers: dict[str, str] = {}
    """The variable that holds each extra header's value."""
    control: ControlSettings = msgspec.field(default_factory=ControlSettings)
    identities: dict[str, Identity] = {}
    fixtures: Fixtures = msgspec.field(default_factory=Fixtures)
    dialect: dict[str, str] = {}


class _Mistake(Exception):
    """Arguments: the keys that lead to the mistake, and its cause."""


def load(path: Path) -> Settings:
    try:
        if path.stat().st_size > _LARGEST_BYTES:
            raise NoVerdict(f"{path} is larger than 1 MiB, so it is no settings file")
        text = path.read_text("utf-8-sig")
        return _settings_from(tomllib.loads(text), path.parent)
    except OSError as error:
        raise NoVerdict(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise NoVerdict(f"{path} is not UTF-8; save it as UTF-8") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise NoVerdict(f"{path} is not valid TOML: {error}") from error
    except _Mistake as mistake:
        keys, cause = mistake.args
        raise NoVerdict(f"{path}, line {_line_of(keys, text)}: {cause}") from None


def secret(variable: str) -> str:
    if value := os.environ.get(variable, "").strip():
        return value
    raise NoVerdict(f"the settings name the variable {variable}, which is not set")


def _settings_from(document: dict[str, Any], folder: Path) -> Settings:
    if isinstance(written := document.get("format"), int) and written != FORMAT:
        raise _Mistake(["format"], f"this alticheck reads settings of format {FORMAT}; a newer format needs an upgrade")
    try:
        settings = msgspec.convert(document, Settings)
    except msgspec.ValidationError as error:
        raise _explain(str(error)) from None
    for name in settings.identities:
        _require_known(name, get_args(IdentityName), "identity", [name])
    settings.tools = list(dict.fromkeys(name for glob in settings.tools for name in _tools_matching(glob)))
    for name in ("project", "nda_project"):
        if (fixture := getattr(settings.fixtures, name)) and not _UUID.fullmatch(fixture.id):
            raise _Mistake([name, "id"], f"`fixtures.{name}.id` takes the project's UUID")
    for key in settings.dialect:
        _require_known(PREFIX + key.partition(":")[0], TOOLS, "tool", ["dialect", key])
    variables = {
        **{("headers", name): variable for name, variable in settings.headers.items()},
        **{(name, "token_env"): each.token_env for name, each in settings.identities.items()},
        ("control", "token_env"): settings.control.token_env,
    }
    for keys, variable in variables.items():
        if not _VARIABLE.fullmatch(variable):  # it may be the secret itself, so it is not repeated
            raise _Mistake(keys, f"`{keys[-1]}` takes the upper-case name of an environment variable, not its value")
    settings.ca_file = settings.ca_file and str(folder / settings.ca_file)
    return settings


def _tools_matching(glob: str) -> list[str]:
    full = PREFIX + glob.removeprefix(PREFIX)
    names = [name for name in TOOLS if fnmatchcase(name, full) or fnmatchcase(name, glob)]
    if not names:
        _require_known(full, TOOLS, "tool", ["tools", glob.removeprefix(PREFIX)])
    return names


def _require_known(name: str, known: Any, what: str, keys: list[str]) -> None:
    if name not in known:
        close = difflib.get_close_matches(name, list(known), 1)
        raise _Mistake(keys, f"unknown {what} `{name}`" + (f"; did you mean `{close[0]}`?" if close else ""))


def _explain(message: str) -> _Mistake:
    cause, _, place = message.partition(" - at `$")
    keys = re.findall(r"\w+", place)
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", cause, re.DOTALL):
        every_key = {name for section in Section.__subclasses__() for name in section.__struct_fields__}
        _require_known(unknown[1], every_key, "key", [*keys, unknown[1]])
        return _Mistake([*keys, unknown[1]], f"`{unknown[1]}` does not belong in this section")
    return _Mistake(keys, f"`{'.'.join(keys)}`: {cause[:1].lower()}{cause[1:]}")


def _line_of(keys: list[str], text: str) -> int:
    """The line on which the last of the keys follows the others."""
    uncommented = re.sub(r"(?m)^[ \t]*#.*", "", text)
    position = 0
    for key in keys:
        found = re.compile(rf"(?<![\w-]){re.escape(key)}(?![\w-])").search(uncommented, position)
        position = found.start() if found else position
    return uncommented.count("\n", 0, position) + 1
