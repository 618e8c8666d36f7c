"""Staging and committing."""

from alticheck_contract import limits
from alticheck_simulator.defects.declaring import Topic
from alticheck_simulator.defects.kit import Run, first, maps, overlooks, refuses, rewrites, sent, then
from alticheck_simulator.defects.wiring import enforces
from alticheck_simulator.engine.call import Call, Result
from alticheck_simulator.state.refusals import Json
from alticheck_simulator.topics.git import repository

topic = Topic("git")

STAGE, UNSTAGE, COMMIT = (f"workspace.git.{verb}" for verb in ("stage", "unstage", "commit"))


def _and_longer_paths(call: Call) -> Json:
    paths = call.arguments["paths"]
    return {"paths": [*paths, *(path for path, _ in call.project.files.items() if path.startswith(tuple(paths)))]}


def _everything(call: Call) -> Json:
    return {"paths": [*call.arguments["paths"], *(path for path, _ in call.project.files.items())]}


def _message_bytes(call: Call) -> int:
    return len(call.arguments["message"].encode())


def _cut_to_fit(call: Call, run: Run) -> Result:
    return run(
        sent(call, message=call.arguments["message"].encode()[: limits.COMMIT_MESSAGE_BYTES].decode(errors="ignore"))
    )


for tool in (STAGE, UNSTAGE):
    verb, plant = tool.rpartition(".")[2], topic.on(tool, "git.stage")
    plant(f"{verb}-takes-101-paths", "101 paths are accepted.", enforces("paths", maxItems=101))
    plant(f"{verb}-refuses-100-paths", "100 paths are refused.", enforces("paths", maxItems=99))
    plant(f"{verb}-takes-no-paths", "An empty list is accepted.", enforces("paths", minItems=0))
    plant(f"{verb}-only-the-first-path", "Only the first path is acted on.", maps("paths", lambda paths: paths[:1]))
    plant(f"{verb}-everything", "Every path is acted on.", rewrites(_everything))
    plant(f"{verb}-by-prefix", "Paths that start with a named one are acted on too.", rewrites(_and_longer_paths))

topic.on(STAGE, "git.stage")(
    "deletion-not-staged",
    "The path of a deleted file is passed over.",
    rewrites(
        lambda call: {
            "paths": [
                path
                for path in call.arguments["paths"]
                if path in call.project.files or path not in repository(call).index
            ]
        }
    ),
)
topic.on(STAGE, "git.stage")(
    "staged-path-not-staged-again",
    "A path that is staged already is passed over, though its file has changed.",
    rewrites(lambda call: {"paths": [path for path in call.arguments["paths"] if path not in repository(call).staged]}),
)


def _check_out(call: Call) -> None:
    for path in call.arguments["paths"]:
        if committed := repository(call).tree.file(path):
            call.project.files.put(path, committed)


topic.on(UNSTAGE, "git.stage")("unstage-discards-the-change", "Unstaging also resets the saved file.", then(_check_out))

plant = topic.on(COMMIT, "git.commit")
plant(
    "commit-takes-everything",
    "Unstaged changes are committed too.",
    first(
        lambda call: repository(call).set_index(dict(call.project.files.items())), lambda call: repository(call).staged
    ),
)
plant(
    "empty-commit-takes-everything",
    "With nothing staged, every change is committed.",
    first(
        lambda call: repository(call).set_index(dict(call.project.files.items())),
        lambda call: not repository(call).staged,
    ),
)
plant(
    "commit-takes-the-saved-content",
    "A staged path is committed as it is saved now, not as it was staged.",
    first(
        lambda call: repository(call).set_index(
            {path: call.project.files.get(path) for path in repository(call).staged}
        )
    ),
)
plant(
    "empty-message-accepted",
    "An empty message gets a default.",
    enforces("message", minLength=0),
    maps("message", lambda text: text or "Update"),
)
plant(
    "message-counts-characters", "The limit counts characters, not bytes.", overlooks("MESSAGE_TOO_LONG", _cut_to_fit)
)
plant(
    "message-of-4097-bytes",
    "A message may be one byte too long.",
    enforces("message", maxLength=4097),
    overlooks("MESSAGE_TOO_LONG", _cut_to_fit, lambda call: _message_bytes(call) == 4097),
)
plant(
    "message-of-4096-bytes-refused",
    "A message at its limit is refused.",
    refuses(lambda call: _message_bytes(call) == 4096),
)
plant(
    "message-body-dropped",
    "Only a message's first line is recorded.",
    maps("message", lambda text: text.lstrip("\n").partition("\n")[0]),
    also=("workspace.git.commit.get",),
)
