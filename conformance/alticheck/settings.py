"""`alticheck.toml`: what the harness cannot find out by itself. It names variables, never secrets."""

import os
import tomllib
from pathlib import Path
from typing import Literal

import msgspec

from alticheck.errors import NoVerdict

IdentityName = Literal["admin", "editor", "viewer", "outsider", "read_only", "legacy", "second_session"]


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
    format: Literal[1] = 1
    url: str | None = None
    stdio: str | None = None
    ca_file: str | None = None
    transition_seconds: float = 120.0
    """How long a deletion, a runtime or a job may take to reach its next state."""
    headers: dict[str, str] = {}
    """The variable that holds each extra header's value."""
    control: ControlSettings = msgspec.field(default_factory=ControlSettings)
    identities: dict[IdentityName, Identity] = {}
    fixtures: Fixtures = msgspec.field(default_factory=Fixtures)
    dialect: dict[str, str] = {}


def load(path: Path) -> Settings:
    try:
        return msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")), Settings)
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise NoVerdict(f"{path}: {error}") from error


def secret(variable: str) -> str:
    if value := os.environ.get(variable, "").strip():
        return value
    raise NoVerdict(f"the settings name the variable {variable}, which is not set")
