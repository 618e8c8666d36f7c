"""The catalogues that a connection can meet. Each profile is a modifier of a Cloud."""

from collections.abc import Callable

from alticheck_contract import Tool
from alticheck_simulator.cloud import Cloud, Modifier
from alticheck_simulator.engine.call import Call
from alticheck_simulator.state.refusals import Refusal

_LOCAL_TOPICS = ("reads", "files", "git", "search")
_NOT_IMPLEMENTED_LOCALLY = "workspace.git.transfer"


def full(cloud: Cloud) -> None:
    """All 65 tools, which a Cloud has by itself."""


def plugin(cloud: Cloud) -> None:
    _keep(cloud, lambda tool: tool.topic == "reads")


def local(cloud: Cloud) -> None:
    _keep(cloud, lambda tool: tool.topic in _LOCAL_TOPICS)
    cloud.pipeline.insert("not-implemented", _answer_501, before="arguments")


def _keep(cloud: Cloud, wanted: Callable[[Tool], bool]) -> None:
    cloud.tools = {name: tool for name, tool in cloud.tools.items() if wanted(tool.contract)}


def _answer_501(call: Call) -> None:
    if call.tool.contract.short == _NOT_IMPLEMENTED_LOCALLY:
        message = "HTTP 501: the local process lists this tool, but does not implement it."
        raise Refusal("NOT_IMPLEMENTED", message, status=501, httpStatus=501)  # stdio has no status of its own


PROFILES: dict[str, Modifier] = {"full": full, "plugin": plugin, "local": local}
