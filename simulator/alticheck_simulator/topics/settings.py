"""IDE and project settings."""

from dataclasses import dataclass, field
from typing import Any

import msgspec

from alticheck_contract import arguments as a
from alticheck_contract import codes, limits
from alticheck_simulator.engine.call import Call, Result
from alticheck_simulator.engine.fitting import depth_exceeds, fits
from alticheck_simulator.engine.registry import tool
from alticheck_simulator.state.refusals import Json, Refusal

SETTINGS = {"scope": a.SETTINGS_SCOPE, "settings": a.OBJECT}

_ECHO_BYTES = 256


@dataclass
class Settings:
    by_scope: dict[str, Json] = field(default_factory=dict)


@tool("workspace.settings.get", returns=SETTINGS)
def get(call: Call, scope: str) -> Result:
    return _describe(call, scope, call.project.state(Settings).by_scope.get(scope, {}))


@tool("workspace.settings.update", returns=SETTINGS)
def update(call: Call, scope: str, patch: Json) -> Result:
    if len(msgspec.json.encode(patch)) > limits.PATCH_BYTES:
        raise Refusal("PATCH_TOO_LARGE", f"A patch has at most {limits.PATCH_BYTES} bytes.")
    if depth_exceeds(patch, limits.PATCH_LEVELS):
        raise Refusal("PATCH_TOO_DEEP", f"A patch nests at most {limits.PATCH_LEVELS} levels deep.")
    if scope == "project" and call.cloud.choices.nda_settings_key in patch:
        raise Refusal(codes.NDA_OWNER_REQUIRED, "Only the project's owner can change the NDA record, in the Console.")
    saved = call.project.state(Settings).by_scope
    merged = merge(saved.get(scope), patch)
    result = _describe(call, scope, merged)
    if not fits(result, call.cloud.choices.reply_bytes - _ECHO_BYTES, twice=False):
        raise Refusal("SETTINGS_TOO_LARGE", "The settings would no longer fit in a response. Remove some with null.")
    saved[scope] = merged
    return result


def merge(target: Any, patch: Any) -> Any:
    """JSON Merge Patch (RFC 7396), which leaves `target` as it was."""
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for name, value in patch.items():
        if value is None:
            merged.pop(name, None)
        else:
            merged[name] = merge(merged.get(name), value)
    return merged


def _describe(call: Call, scope: str, settings: Json) -> Result:
    if scope == "project":
        settings = {call.cloud.choices.nda_settings_key: {"protected": call.project.nda != "open"}, **settings}
    return {"scope": scope, "settings": settings}
