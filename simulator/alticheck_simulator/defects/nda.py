"""The NDA guard."""

from itertools import islice

from alticheck_contract import Tool, codes
from alticheck_simulator.defects.access import changes
from alticheck_simulator.defects.declaring import Topic
from alticheck_simulator.defects.kit import Run, edits, overlooks, sent
from alticheck_simulator.defects.wiring import at_stage, checks_late, discloses, miscodes, skips
from alticheck_simulator.engine.call import Call, Result
from alticheck_simulator.engine.pipeline import Stage
from alticheck_simulator.state.refusals import Json, Refusal
from alticheck_simulator.topics.settings import Settings

topic = Topic("nda")

_ACKNOWLEDGEMENTS = ("workspace.activity", "workspace.terminal.resize", "workspace.terminal.close")


def _has_content(tool: Tool) -> bool:
    return tool.short not in _ACKNOWLEDGEMENTS


def _previews(call: Call) -> Json:
    return {"files": {path: (file.text or "")[:300] for path, file in islice(call.project.files.items(), 20)}}


def _preview(call: Call) -> Json:
    file = dict(call.project.files.items()).get(call.arguments["path"])
    return {"preview": (file.text or "")[:200] if file else ""}


def _guard_anyway(call: Call, check: Stage) -> None:
    if call.project.nda == "protected":
        raise Refusal(codes.NDA_PROTECTED, "The project is protected by an NDA.")


topic.family(
    "unguarded",
    "nda.refused",
    "The tool runs on a protected project.",
    skips("nda", "final-nda", when=lambda call: call.project.nda == "protected"),
    listed="workspace.git.diff workspace.terminal.read workspace.jobs.cancel workspace.activity",
)
topic.family(
    "refused-after-the-change",
    "nda.refused",
    "A protected project gives the right code, but the change has been made.",
    checks_late("nda"),
    listed="workspace.file.write workspace.git.stage workspace.runtime.provision",
    fits=changes,
)
topic.family(
    "refusal-miscoded",
    "nda.refused",
    "A protected project gives `FORBIDDEN`.",
    miscodes(codes.NDA_PROTECTED, "FORBIDDEN"),
    listed="workspace.git.transfer",
)
topic.family(
    "refusal-quotes-files",
    "nda.no-content",
    "The refusal's details quote the project's files.",
    discloses(codes.NDA_PROTECTED, _previews),
    listed="workspace.file.read workspace.search",
)
topic.on("workspace.file.read", "nda.no-content")(
    "refusal-previews-the-file",
    "The refusal's details hold the beginning of the file that was asked for.",
    discloses(codes.NDA_PROTECTED, _preview),
)
topic.family(
    "refusal-names-files",
    "nda.no-content",
    "The refusal's details list the project's paths.",
    discloses(codes.NDA_PROTECTED, lambda call: {"protectedPaths": list(_previews(call)["files"])}),
    listed="workspace.files.list",
)
topic.family(
    "exempt-tool-guarded",
    "nda.exempt",
    "An exempt tool is refused on a protected project.",
    at_stage("nda", _guard_anyway),
    listed="workspaces.get projects.delete project.source.put",
    fits=lambda tool: tool.takes_project,
)
topic.on("workspaces.list", "nda.exempt", token_alone=False)(
    "protected-projects-unlisted",
    "The list leaves protected projects out.",
    edits(
        lambda call, result: {
            "projects": [each for each in result["projects"] if call.cloud.world.projects[each["id"]].nda == "open"]
        }
    ),
)
topic.family(
    "fails-open",
    "nda.unverified",
    "The tool runs when protection cannot be verified.",
    skips("nda", "final-nda", when=lambda call: call.project.nda == "unverifiable"),
    listed="workspace.git.history workspace.file.rename",
)
topic.family(
    "unverified-miscoded",
    "nda.unverified",
    "Protection that cannot be verified is reported as protection.",
    miscodes(codes.NDA_UNVERIFIED, codes.NDA_PROTECTED),
    listed="workspace.runtime.get",
)
topic.family(
    "no-final-protection-check",
    "nda.final-check",
    "A project that becomes protected in mid-call still gives its result.",
    skips("final-nda", when=lambda call: call.project.nda == "protected"),
    listed="workspace.file.read workspace.jobs.artifact.read",
    fits=_has_content,
)
topic.family(
    "final-check-fails-open",
    "nda.final-check",
    "The result goes out when the final check cannot verify protection.",
    skips("final-nda", when=lambda call: call.project.nda == "unverifiable"),
    listed="workspace.git.commit.file",
    fits=_has_content,
)
topic.family(
    "no-final-generation-check",
    "nda.final-check",
    "A generation that rises in mid-call does not withhold the result.",
    skips("final-generation"),
    listed="workspace.files.list workspace.source.hierarchy",
    fits=_has_content,
)
topic.family(
    "withheld-result-attached",
    "nda.final-check",
    "A withheld result is attached to its refusal.",
    discloses(codes.NDA_PROTECTED, lambda call: {"partial": call.result} if call.result else {}),
    listed="workspace.search",
    fits=_has_content,
)
topic.family(
    "final-rate-limit-ignored",
    "nda.final-rate-limit",
    "A request limit in the final check lets the result through.",
    skips("final-rate"),
    listed="workspace.file.read workspace.diagnostics.list",
    fits=_has_content,
)


def _save_record(call: Call, run: Run) -> Result:
    key, patch = call.cloud.choices.nda_settings_key, call.arguments["patch"]
    call.project.state(Settings).by_scope.setdefault("project", {})[key] = patch[key]
    return _drop_record(call, run)


def _drop_record(call: Call, run: Run) -> Result:
    key, patch = call.cloud.choices.nda_settings_key, call.arguments["patch"]
    return run(sent(call, patch={name: value for name, value in patch.items() if name != key}))


def _removes_record(call: Call) -> bool:
    return call.arguments["patch"][call.cloud.choices.nda_settings_key] is None


plant = topic.on("workspace.settings.update", "nda.record-read-only", token_alone=False)
plant("record-writable", "A patch changes the NDA record.", overlooks(codes.NDA_OWNER_REQUIRED, _save_record))
plant(
    "record-removable",
    "A null removes the NDA record.",
    overlooks(codes.NDA_OWNER_REQUIRED, _save_record, _removes_record),
)
plant(
    "record-silently-kept",
    "A patch of the NDA record succeeds, and is dropped.",
    overlooks(codes.NDA_OWNER_REQUIRED, _drop_record),
)
plant(
    "record-refusal-miscoded",
    "A patch of the NDA record gets `FORBIDDEN`.",
    miscodes(codes.NDA_OWNER_REQUIRED, "FORBIDDEN"),
)
