"""Seeded random faults, for a client that is driven by hand."""

import random

from alticheck_contract import TOOLS
from alticheck_simulator.cloud import Cloud
from alticheck_simulator.engine.call import Call
from alticheck_simulator.state.refusals import Json

CHANGE_SHARE = 0.3
READ_SHARE = 0.05


def chaos(cloud: Cloud) -> None:
    """A modifier of a Cloud. The same seed and calls meet the same faults."""
    dice = random.Random(f"chaos {cloud.seed}")

    def plant(call: Call) -> None:
        contract = TOOLS[call.name]
        share = CHANGE_SHARE if contract.changes or call.arguments.get("offset") else READ_SHARE
        if dice.random() < share:
            planted = cloud.inject(dice.choice(_fitting(call)), tool=call.name)
            spent.append(planted.id)

    def forget(call: Call) -> None:
        """A fault that its call never reached must not wait for another. A request limit runs its course."""
        while spent:
            planted = cloud.faults.planted[spent.pop()]
            if not planted.limited:
                cloud.faults.remove(planted)

    spent: list[str] = []
    cloud.pipeline.insert("chaos:forget", forget, before="authenticate")
    cloud.pipeline.insert("chaos:plant", plant, before="fault:before")


def _fitting(call: Call) -> list[Json]:
    contract = TOOLS[call.name]
    faults: list[Json] = [{"action": "drop", "point": point} for point in ("before", "reply")]
    faults += [{"action": "http-error", "point": point, "status": 503} for point in ("before", "reply")]
    faults.append({"action": "rate-limit"})
    if contract.guarded:
        faults.append({"action": "raise-generation", "point": "after"})
    if contract.short == "workspace.file.write":
        faults.append({"action": "refuse-storage"})
    if contract.short in ("workspace.file.read", "workspace.file.write", "workspace.git.diff"):
        path = call.arguments["path"]
        if (file := call.project.files.get(path)) and file.text is not None:
            faults += 4 * [{"action": "change-file", "path": path, "content": f"// edited meanwhile\n{file.text}"}]
    return faults
