"""The survivors that have been shown to break no clause."""

from pathlib import Path
from typing import Literal

import msgspec

PATH = Path(__file__).with_name("survivors.toml")


class Survivors(msgspec.Struct, rename="kebab", forbid_unknown_fields=True):
    format: Literal[1]
    equivalent: dict[str, str] = {}
    no_clause: dict[str, str] = {}


def explained() -> dict[str, str]:
    """The kind of each, by id."""
    found = msgspec.toml.decode(PATH.read_text("utf-8-sig"), type=Survivors)
    return dict.fromkeys(found.equivalent, "equivalent") | dict.fromkeys(found.no_clause, "no-clause")
