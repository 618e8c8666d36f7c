"""Replies, results and their sizes."""

import sys

from alticheck_contract import limits
from alticheck_simulator.defects.declaring import WHOLE_SERVER, Topic
from alticheck_simulator.defects.kit import Mistake, across, chooses
from alticheck_simulator.defects.wiring import adds, answers, at_stage, lists, pages_tools, sends, skips
from alticheck_simulator.engine.call import Call
from alticheck_simulator.engine.pipeline import Stage
from alticheck_simulator.engine.presentation import Reply
from alticheck_simulator.state.refusals import Json, Refusal

topic = Topic("protocol")

topic.family(
    "no-reply",
    "protocol.replies",
    "A successful call is never answered.",
    answers(lambda call, presenter: presenter.reply(call) if call.refusal else Reply(dropped=True)),
    listed="workspace.git.worktrees organization.devices.list",
    token_alone=True,
)
topic.family(
    "content-is-a-string",
    "protocol.result",
    "`content` is a string, not a list of blocks.",
    sends(lambda result: result | {"content": "".join(block["text"] for block in result["content"])}),
    listed="git.connections.list",
    token_alone=True,
)
topic.family(
    "unknown-block-type",
    "protocol.result",
    "The result has a content block of the type `json`, which MCP does not have.",
    sends(lambda result: result | {"content": [*result["content"], {"type": "json", "json": {}}]}),
    listed="workspace.status",
    token_alone=True,
)
topic.family(
    "invalid-input-schema",
    "protocol.result",
    "The listed input schema has `required: true`, which is no valid JSON Schema.",
    lists(lambda entry: entry | {"inputSchema": entry["inputSchema"] | {"required": True}}),
    listed="ai.connections.list",
    token_alone=True,
)
topic.on(WHOLE_SERVER, "protocol.result")(
    "tool-list-ends-with-null",
    "The tool list's last page has `nextCursor: null`, where MCP allows only a string.",
    pages_tools(lambda page: {"nextCursor": None} | page),
)


def _with_output_schema(entry: Json, *required: str) -> Json:
    schema = entry.get("outputSchema", {"type": "object"})
    return entry | {"outputSchema": schema | {"required": [*schema.get("required", ()), *required]}}


def _as_text_only(result: Json) -> Json:
    return {name: value for name, value in result.items() if name != "structuredContent"}


topic.family(
    "result-lacks-a-declared-field",
    "protocol.output-schema",
    "The output schema requires a field that no result has.",
    lists(lambda entry: _with_output_schema(entry, "durationMs")),
    listed="workspace.git.refs project.source.delete",
    token_alone=True,
)
topic.family(
    "no-structured-content",
    "protocol.output-schema",
    "The tool declares an output schema, and answers in text alone.",
    lists(_with_output_schema),
    sends(_as_text_only),
    listed="ai.models.list",
    token_alone=True,
)

plant = topic.on(WHOLE_SERVER, "protocol.stdout")
plant(
    "banner-on-stdout",
    "The server greets on stdout.",
    lambda cloud, tool: print("Cloud MCP server ready", file=sys.stdout, flush=True),
    transport="stdio",
)

topic.family(
    "oversized-response",
    "message.response-size",
    "A debug trace takes the result past 128 KiB.",
    adds("trace", lambda call, result: "at handler\t" * (limits.RESPONSE_BYTES // 10)),
    skips("size"),
    listed="workspace.runtime.get",
    token_alone=True,
)
for name, tool in (("diagnostics", "workspace.diagnostics.list"), ("history", "workspace.git.history")):
    topic.on(tool, "message.response-size")(
        f"{name}-page-not-fitted",
        "A page of long entries is sent whole, past 128 KiB.",
        chooses(reply_bytes=limits.REQUEST_BYTES, page_share=1.0),
        skips("size"),
    )


def _body_limit(most: int) -> Mistake:
    def stage(call: Call, find_tool: Stage) -> None:
        if len(call.journaled_arguments) > most:
            raise Refusal("PAYLOAD_TOO_LARGE", "request entity too large", status=413)
        find_tool(call)

    return across("*", at_stage("tool", stage))


topic.on("workspace.file.write", "message.request-size", "file.size-ordinary")(
    "body-limit-of-100-kb",
    "The framework's body limit of 100 KB is still set.",
    _body_limit(100 * limits.KIB),
    also=("ai.chat", "workspace.search.replace", "workspace.diagnostics.append", "workspace.settings.update"),
)
plant = topic.on("workspace.file.write", "message.request-size")
plant("body-limit-of-4-mib", "The framework's body limit of 4 MiB is still set.", _body_limit(4 * limits.MIB))
plant("body-limit-of-10-mib", "The body limit is 10 MiB, not 12.", _body_limit(10 * limits.MIB))
plant(
    "body-limit-of-16-mib",
    "The body limit is 16 MiB, not 12.",
    lambda cloud, tool: setattr(cloud, "request_bytes", 16 * limits.MIB),
)
