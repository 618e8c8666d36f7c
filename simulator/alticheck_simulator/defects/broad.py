"""Servers that are wrong everywhere. They test the harness's verdicts, and belong to no clause."""

from alticheck_simulator.cloud import Cloud, Modifier
from alticheck_simulator.defects.files import current_manifest, current_version
from alticheck_simulator.defects.kit import Run, across, around, sent
from alticheck_simulator.engine.call import Call, Result
from alticheck_simulator.state.refusals import Refusal

_CHECKS = ("arguments", "access", "nda", "role", "generation", "final-nda", "final-generation")


def validates_nothing(cloud: Cloud) -> None:
    """No argument validation, and no access, role, NDA, version or generation checks."""
    for stage in _CHECKS:
        del cloud.pipeline[stage]
    across("*", around(_trust))(cloud, "*")


def _trust(call: Call, run: Run) -> Result:
    expected = call.tool.contract.input_schema["properties"]
    try:
        if "manifestVersion" in expected:
            sent(call, **current_manifest(call))
        if "fileVersion" in expected:
            sent(call, **{"fileVersion": None} | current_version(call))
        return run(call)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise Refusal("INTERNAL_ERROR", type(error).__name__, status=500) from None


def refuses_everything(cloud: Cloud) -> None:
    """Every tool is listed, and every call is refused."""

    def refuse(call: Call) -> None:
        raise Refusal("REFUSED", "The request was refused.")

    cloud.pipeline.insert("refuse", refuse, before="availability")


BROAD: dict[str, Modifier] = {
    "broad/validates-nothing": validates_nothing,
    "broad/refuses-everything": refuses_everything,
}
