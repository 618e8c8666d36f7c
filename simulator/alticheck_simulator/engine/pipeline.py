"""The stages that every call passes, in order."""

import logging
from collections.abc import Callable

from alticheck_contract import SCOPE_PREFIX, codes, limits
from alticheck_simulator.engine.call import Call
from alticheck_simulator.engine.faults import Faults, Point
from alticheck_simulator.engine.fitting import fits
from alticheck_simulator.state.model import Authority
from alticheck_simulator.state.refusals import (
    UNKNOWN_TOOL,
    Billed,
    Dropped,
    Refusal,
    invalid,
    rate_limited,
    unauthenticated,
)

Stage = Callable[[Call], None]

logger = logging.getLogger(__name__)


def authenticate(call: Call) -> None:
    connection = call.cloud.world.connection_of(call.token)
    if connection is None:
        raise unauthenticated()
    call.connection = connection


def find_tool(call: Call) -> None:
    if call.name not in call.tools:
        raise Refusal(UNKNOWN_TOOL, f"There is no tool {call.name[:100]!r}.")
    call.tool = call.tools[call.name]


def check_availability(call: Call) -> None:
    if reason := call.cloud.world.closed_gate(call.name, call.connection):
        raise Refusal("TOOL_UNAVAILABLE", f"The tool is not available. {reason}")


def check_scope(call: Call) -> None:
    scope = call.tool.contract.scope
    if scope not in call.connection.scopes:
        raise Refusal("insufficient_scope", "The connection lacks a scope.", status=403, scope=SCOPE_PREFIX + scope)


def check_legacy(call: Call) -> None:
    if call.connection.legacy and call.tool.contract.takes_project:
        raise Refusal(codes.REAUTHORIZE, "Connect again. Refreshing this authorization does not help.", status=401)


def check_arguments(call: Call) -> None:
    validator = call.tool.validator
    if not validator.is_valid(call.arguments):
        error = next(validator.iter_errors(call.arguments))
        where = "/".join(map(str, error.instance_path)) or "arguments"
        # The message starts with the value, which may be huge, and ends with the rule.
        message = error.message if len(error.message) <= 300 else f"{error.message[:100]}…{error.message[-150:]}"
        raise invalid(f"{where[:100]}: {message}")


def check_rate(call: Call) -> None:
    if call.now < call.connection.limited_until:
        raise rate_limited()


def find_project(call: Call) -> None:
    if call.tool.contract.takes_project:
        project = call.cloud.world.projects.get(str(call.arguments.get("projectId")).lower())
        if project is None:
            raise _no_project()
        call.project, call.generation = project, project.generation


def check_access(call: Call) -> None:
    if call.tool.contract.takes_project and call.authority is Authority.NONE:
        raise _no_project()


def _no_project() -> Refusal:
    return Refusal("PROJECT_NOT_FOUND", "There is no such project, or you have no access to it.")


def check_nda(call: Call) -> None:
    if not call.tool.contract.guarded:
        return
    if call.project.nda == "protected":
        raise Refusal(codes.NDA_PROTECTED, "The project is protected by an NDA, so MCP cannot reach its content.")
    if call.project.nda == "unverifiable":
        raise Refusal(codes.NDA_UNVERIFIED, "The project's NDA protection could not be verified.")


def check_role(call: Call) -> None:
    if call.tool.contract.takes_project and call.authority < call.tool.needs:
        raise Refusal("FORBIDDEN", f"This needs the authority of the project's {call.tool.needs.name.lower()}.")


def check_deletion(call: Call) -> None:
    if call.tool.contract.takes_project and call.project.deletion_id and not call.tool.while_deleting:
        raise Refusal("PROJECT_DELETING", "The project is being deleted.")


def check_workspace(call: Call) -> None:
    contract = call.tool.contract
    if contract.guarded and not call.project.has_workspace and contract.topic not in ("runtime", "terminals"):
        raise Refusal("WORKSPACE_NOT_PROVISIONED", "The project has no workspace yet. Provision its runtime.")


def check_generation(call: Call) -> None:
    if call.tool.contract.takes_generation and call.arguments.get("generation") != call.project.generation:
        raise _stale_generation()


def _stale_generation() -> Refusal:
    return Refusal("GENERATION_CONFLICT", "That is not the project's current generation. Get the project again.")


def run_handler(call: Call) -> None:
    call.applied = call.tool.contract.changes
    try:
        call.result = call.tool.run(call)
    except Refusal as refusal:
        call.applied = isinstance(refusal, Billed)
        raise


def echo(call: Call) -> None:
    if call.result is not None and call.tool.contract.takes_generation:
        call.result = {"projectId": call.project.id, "generation": call.generation, **call.result}


def check_final_rate(call: Call) -> None:
    if call.tool.contract.guarded:
        check_rate(call)


def check_final_generation(call: Call) -> None:
    if call.tool.contract.guarded and call.generation != call.project.generation:
        raise _stale_generation()


def check_size(call: Call) -> None:
    if call.result is not None and not fits(call.result, call.cloud.choices.reply_bytes, twice=False):
        raise Refusal("RESPONSE_TOO_LARGE", f"The response would exceed {limits.RESPONSE_BYTES} bytes.")


def _fault_point(point: Point) -> Stage:
    return lambda call: call.cloud.world.state(Faults).fire(point, call)


STAGES: dict[str, Stage] = {
    "authenticate": authenticate,
    "fault:request": _fault_point("request"),
    "tool": find_tool,
    "availability": check_availability,
    "scope": check_scope,
    "legacy": check_legacy,
    "arguments": check_arguments,
    "rate": check_rate,
    "project": find_project,
    "access": check_access,
    "nda": check_nda,
    "role": check_role,
    "deletion": check_deletion,
    "workspace": check_workspace,
    "generation": check_generation,
    "fault:before": _fault_point("before"),
    "handler": run_handler,
    "echo": echo,
    "fault:after": _fault_point("after"),
    "final-rate": check_final_rate,
    "final-nda": check_nda,
    "final-generation": check_final_generation,
    "size": check_size,
}
_AT_REPLY = _fault_point("reply")


class Pipeline(dict[str, Stage]):
    """One Cloud's stages by name. Assign to replace a stage, and delete to skip it."""

    def insert(self, name: str, stage: Stage, *, before: str) -> None:
        stages = list(self.items())
        stages.insert(list(self).index(before), (name, stage))
        self.clear()
        self.update(stages)

    def run(self, call: Call) -> None:
        """Leave the outcome on the call."""
        _attempt(call, *self.values())
        if call.authenticated and call.delivery != "dropped":
            _attempt(call, _AT_REPLY)


def _attempt(call: Call, *stages: Stage) -> None:
    try:
        for stage in stages:
            stage(call)
    except Dropped:
        call.delivery = "dropped"
    except Refusal as refusal:
        _refuse(call, refusal.with_traceback(None))
    except Exception:
        logger.exception("%s crashed", call.name)
        _refuse(call, Refusal("INTERNAL_ERROR", "The simulator failed. Its log has the cause.", status=500))


def _refuse(call: Call, refusal: Refusal) -> None:
    call.refusal = refusal
    if refusal.status >= 500:
        call.delivery = "failed"
    elif call.result is not None:
        call.delivery = "withheld"
        refusal.details |= {"resultWithheld": True, "mayHaveApplied": call.tool.contract.changes}
