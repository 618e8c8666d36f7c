"""The harness's side of the optional control API."""

import base64
import json
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from alticheck.calls.guard import OutOfBounds
from alticheck.calls.path import NOT_BY_A_TOOL, CallPath
from alticheck.errors import NoVerdict
from alticheck.outcomes import Blocked, NoFixture
from alticheck.targets.base import ConnectFailed
from alticheck_contract import Tool, tool_named

_HARMLESS_STEP_SECONDS = 5
_LENIENT = {"deniedTools": [], "storage": "free"}


@dataclass(frozen=True)
class Fault:
    control: "Control"
    id: str

    def require_fired(self) -> None:
        if not self.control.request("faults", "GET", f"/faults/{self.id}").get("fired"):
            raise Blocked("the planted fault did not fire")


class Control:
    def __init__(self, path: CallPath) -> None:
        self._path = path
        status, body = path.target.control("GET", "/capabilities") or (200, {})
        if status != 200 or not isinstance(body, dict):
            hint = "; check its token" if status in (401, 403) else ""
            raise NoVerdict(f"the control API answered GET /capabilities with HTTP {status}{hint}")
        self.offered = frozenset(body.get("controls", ())) | {f"fault:{each}" for each in body.get("faultActions", ())}
        if path.plan.rehearsal:
            self.offered &= set(path.plan.rehearsal.controls)
        self.nda_settings_key: str | None = body.get("ndaSettingsKey") or path.plan.settings.fixtures.nda_settings_key

    def has(self, *controls: str) -> bool:
        """A fault's action counts as the control `fault:ACTION`."""
        return self.offered.issuperset(controls)

    def need(self, *controls: str) -> None:
        if missing := [each for each in controls if each not in self.offered]:
            names = ", ".join(f"`{each}`" for each in missing)
            how = "add it to the control API" if self.offered else "give --control-url, for a test build that has it"
            raise NoFixture(f"it needs the control {names}", remedy=how)

    def request(self, control: str, method: str, path: str, body: Mapping[str, object] | None = None) -> dict[str, Any]:
        self.need(control)
        if method != "GET":
            self._admit(path, body or {})
        return self._send(control, method, path, body)

    def _send(
        self, control: str, method: str, path: str, body: Mapping[str, object] | None, *, undoing: bool = False
    ) -> dict[str, Any]:
        try:
            status, answer = self._path.target.control(method, path, body) or (404, None)
        except ConnectFailed as error:
            raise Blocked(f"the control API is unreachable: {error}") from error
        if path != "/clock":
            self._path.record.add("control", control=f"{method} {path} {json.dumps(_outline(body))}")
        if not 200 <= status < 300 and not (undoing and status == 404):
            raise Blocked(f"the control `{control}` answered {method} with HTTP {status}: {str(answer)[:200]}")
        return answer if isinstance(answer, dict) else {}

    def _note_undo(self, control: str, method: str, path: str, body: Mapping[str, object] | None = None) -> str:
        """Record the request that undoes a change, so that clean-up can send it after a kill."""
        request = json.dumps([control, method, path, body])
        self._path.ledger.note("control", "control", detail=request)
        return request

    def undo(self, request: str) -> None:
        control, method, path, body = json.loads(request)
        self.need(control)
        self._send(control, method, path, body, undoing=True)
        self._path.ledger.note("undone", "control", detail=request)

    @contextmanager
    def _changed(
        self, control: str, path: str, change: Mapping[str, object], back: Mapping[str, object]
    ) -> Iterator[None]:
        self.need(control)
        self._admit(path, change)
        request = self._note_undo(control, "PUT", path, back)
        try:
            self._send(control, "PUT", path, change)
        except Blocked:
            with suppress(Blocked):
                self.undo(request)
            raise
        try:
            yield
        finally:
            self.undo(request)

    def _admit(self, path: str, body: Mapping[str, Any]) -> None:
        guard = self._path.guard
        guard.need("write")
        _, kind, subject, *_ = f"{path}/".split("/")
        if kind == "projects":
            guard.admit_project(subject)
            self._path.changes[subject.lower()].append(NOT_BY_A_TOOL)
        elif kind in ("users", "organizations", "repositories") and subject and subject not in guard.made:
            raise OutOfBounds(f"one of the {kind} that the run did not make")
        elif path == "/faults" and not (guard.owns(body.get("projectId")) or body.get("userId") in guard.made):
            raise OutOfBounds("other people's calls with a fault")
        elif not self._path.record.alone and (kind == "tools" or body.get("seconds", 0) > _HARMLESS_STEP_SECONDS):
            raise OutOfBounds("the whole server, from a check that does not run alone")

    def advance(self, seconds: float) -> None:
        self.request("clock", "POST", "/clock", {"seconds": seconds})

    def raise_generation(self, project_id: str) -> None:
        self.request("generation", "POST", f"/projects/{project_id}/generation")

    def seed_files(self, project_id: str, files: Mapping[str, bytes]) -> None:
        self.request("files", "POST", f"/projects/{project_id}/files", {"files": encode_files(files)})

    def usage(self, project_id: str) -> dict[str, Any]:
        return self.request("usage", "GET", f"/projects/{project_id}/usage")

    def jobs_started(self, project_id: str) -> int:
        return int(self.usage(project_id)["jobs"])

    def set_nda(self, project_id: str, state: str) -> None:
        """Protection goes into the ledger, because clean-up must lift it before it can stop the runtime."""
        path = f"/projects/{project_id}/nda"
        self.need("nda")
        self._admit(path, {"state": state})
        if state == "open":
            self._send("nda", "PUT", path, {"state": state})
            self._path.ledger.note("undone", "control", detail=json.dumps(["nda", "PUT", path, {"state": "open"}]))
            self._path.protected.discard(project_id.lower())
        else:
            self._note_undo("nda", "PUT", path, {"state": "open"})
            self._send("nda", "PUT", path, {"state": state})
            self._path.protected.add(project_id.lower())

    @contextmanager
    def nda(self, project_id: str, state: str = "protected") -> Iterator[None]:
        self.set_nda(project_id, state)
        try:
            yield
        finally:
            self.set_nda(project_id, "open")

    def policy(self, organization_id: str, **policy: object) -> AbstractContextManager[None]:
        lenient = {name: _LENIENT[name] for name in policy}
        return self._changed("policy", f"/organizations/{organization_id}/policy", policy, lenient)

    def catalogue(self, tool: Tool, **state: bool) -> AbstractContextManager[None]:
        return self._changed("catalogue", f"/tools/{tool.name}", state, {name: not on for name, on in state.items()})

    @contextmanager
    def fault(self, tool: Tool | str, point: str, action: str, **fields: object) -> Iterator[Fault]:
        """Plant a fault for a while. It names a scratch `projectId`, or the `userId` of a user that the run made."""
        self.need(f"fault:{action}")
        name = (tool_named(tool) if isinstance(tool, str) else tool).name
        planted = self.request("faults", "POST", "/faults", {"tool": name, "point": point, "action": action, **fields})
        fault = Fault(self, str(planted.get("id")))
        removal = self._note_undo("faults", "DELETE", f"/faults/{fault.id}")
        try:
            yield fault
        finally:
            self._path.changes[str(fields.get("projectId")).lower()].append(NOT_BY_A_TOOL)
            self.undo(removal)


def encode_files(files: Mapping[str, bytes]) -> dict[str, str]:
    return {path: base64.b64encode(content).decode() for path, content in files.items()}


def _outline(body: Mapping[str, object] | None) -> dict[str, object]:
    return {key: value if len(str(value)[:81]) <= 80 else "…" for key, value in (body or {}).items()}
