"""Replacing."""

import re
from collections.abc import Callable

from alticheck_contract import limits
from alticheck_simulator.defects.declaring import Topic
from alticheck_simulator.defects.files import current_manifest
from alticheck_simulator.defects.kit import (
    Condition,
    Mistake,
    Run,
    Wrapper,
    around,
    edits,
    overlooks,
    refuses,
    rewrites,
    sent,
    shows,
    then,
)
from alticheck_simulator.defects.search import as_pattern
from alticheck_simulator.defects.wiring import enforces, omits
from alticheck_simulator.engine.call import Call, Result
from alticheck_simulator.state.refusals import Json, Refusal
from alticheck_simulator.state.store import File
from alticheck_simulator.topics.search import plan

topic = Topic("replace")

REPLACE = "workspace.search.replace"

Substitute = Callable[[str, str, str], tuple[str, int]]
"""From a text, a query and a replacement to the new text and the number of matches."""

_NOWHERE = "\uffff\0\uffff"


def _literally(text: str, query: str, replacement: str) -> tuple[str, int]:
    return text.replace(query, replacement), text.count(query)


def _replacing(substitute: Substitute) -> Wrapper:
    """The real tool checks the versions and finds nothing. Then `substitute` makes the changes, with no limits."""

    def wrapper(call: Call, run: Run) -> Result:
        given, files = call.arguments, call.project.files
        result = run(
            sent(call, query=_NOWHERE, files=given["files"])
            if _bytes(call) <= limits.SEARCH_BYTES
            else sent(call, files=[])
        )
        receipts = result["receipts"] or [{**each, "status": "unchanged", "replacements": 0} for each in given["files"]]
        for receipt in receipts:
            old = files.require(receipt["path"]).text if receipt["status"] == "unchanged" else None
            new, receipt["replacements"] = (
                (None, 0) if old is None else substitute(old, given["query"], given["replacement"])
            )
            if new is not None and new != old:
                call.project.organization.require_storage()
                files.put(receipt["path"], file := File(new.encode()))
                receipt |= {"status": "written", "fileVersion": file.version}
                call.applied = True
        return result | {"receipts": receipts} | current_manifest(call)

    return wrapper


def _substitutes(substitute: Substitute) -> Mistake:
    def wrapper(call: Call, run: Run) -> Result:
        given = call.arguments
        versions = {each["path"]: each["fileVersion"] for each in given["files"]}
        plan(call.project.files, versions, given["query"], given["replacement"])  # for its limits
        return _replacing(substitute)(call, run)

    return around(wrapper)


def _named(call: Call) -> list[File]:
    return [file for each in call.arguments["files"] if (file := call.project.files.get(each["path"]))]


def _bytes(call: Call) -> int:
    return sum(len(file.data) for file in _named(call))


def _matches(call: Call) -> list[int]:
    return [(file.text or "").count(call.arguments["query"]) for file in _named(call)]


def _largest_result(call: Call) -> int:
    growth = len(call.arguments["replacement"].encode()) - len(call.arguments["query"].encode())
    return max(
        (len(file.data) + count * growth for file, count in zip(_named(call), _matches(call), strict=True) if count),
        default=0,
    )


def _expanding(tokens: Callable[[str], dict[str, str]]) -> Mistake:
    """`tokens` gets the query, and says what each token in the replacement becomes."""

    def substitute(text: str, query: str, replacement: str) -> tuple[str, int]:
        meanings = tokens(query)
        return _literally(
            text, query, re.sub("|".join(map(re.escape, meanings)), lambda token: meanings[token[0]], replacement)
        )

    return _substitutes(substitute)


def _replace_everywhere(call: Call) -> None:
    named, files = {each["path"] for each in call.arguments["files"]}, call.project.files
    for path, file in list(files.items()):
        if path not in named and file.text and call.arguments["query"] in file.text:
            files.put(path, File(file.text.replace(call.arguments["query"], call.arguments["replacement"]).encode()))


def _beyond_the_limit(when: Condition) -> Mistake:
    return overlooks("REPLACE_TOO_LARGE", _replacing(_literally), when)


def _current_versions(call: Call) -> Json:
    saved = call.project.files
    return {
        "files": [
            each | {"fileVersion": file.version} if (file := saved.get(each["path"])) else each
            for each in call.arguments["files"]
        ]
    }


def _each_receipt(change: Callable[[Json], Json]) -> Mistake:
    return shows("receipts", lambda receipts: [each | change(each) for each in receipts])


topic.on(REPLACE, "search.snapshot")("manifest-ignored", "Any manifest is accepted.", rewrites(current_manifest))

plant = topic.on(REPLACE, "replace.literal")
plant(
    "dollar-ampersand-expanded", "`$&` in the replacement becomes the match.", _expanding(lambda query: {"$&": query})
)
plant("double-dollar-collapsed", "`$$` in the replacement becomes `$`.", _expanding(lambda query: {"$$": "$"}))
plant(
    "backslashes-expanded",
    "Backslash escapes in the replacement are expanded.",
    _expanding(lambda query: {"\\1": "", "\\0": query, "\\n": "\n", "\\\\": "\\"}),
)
plant(
    "query-is-a-regex",
    "The query is a regular expression.",
    _substitutes(lambda text, query, new: re.subn(as_pattern(query), lambda _: new, text)),
)
plant(
    "case-ignored",
    "Letter case is ignored.",
    _substitutes(lambda text, query, new: re.subn(f"(?i){re.escape(query)}", lambda _: new, text)),
)
plant(
    "only-the-first-match",
    "Only a file's first match is replaced.",
    _substitutes(lambda text, query, new: (text.replace(query, new, 1), text.count(query))),
)
plant(
    "line-ends-normalized",
    "A changed file loses its CRLF line ends.",
    _substitutes(
        lambda text, query, new: _literally(text.replace("\r\n", "\n") if query in text else text, query, new)
    ),
)
plant(
    "unnamed-files-changed",
    "Files that were not named change too.",
    then(_replace_everywhere),
    edits(lambda call, result: current_manifest(call)),
)
plant(
    "empty-replacement-refused",
    "An empty replacement is taken for a missing one.",
    enforces("replacement", minLength=1),
)


@plant.wrapper("A file that is not UTF-8 ends the call in HTTP 500.")
def invalid_utf8_crashes(call: Call, run: Run) -> Result:
    if any(file.text is None for file in _named(call)):
        raise Refusal("INTERNAL_ERROR", "Internal server error.", status=500)
    return run(call)


plant = topic.on(REPLACE, "replace.limits")
plant("51-files-accepted", "51 files are accepted.", enforces("files", maxItems=51))
plant("50-files-refused", "50 files are refused.", enforces("files", maxItems=49))
plant(
    "1001-matches-accepted", "1,001 matches are replaced.", _beyond_the_limit(lambda call: sum(_matches(call)) == 1001)
)
plant("1000-matches-refused", "1,000 matches are refused.", refuses(lambda call: sum(_matches(call)) == 1000))
plant(
    "matches-counted-per-file",
    "The limit of 1,000 matches is held against each file.",
    _beyond_the_limit(lambda call: max(_matches(call)) <= 1000 < sum(_matches(call))),
)
plant(
    "over-16-mib-accepted",
    "The input may have more than 16 MiB.",
    _beyond_the_limit(lambda call: _bytes(call) > limits.SEARCH_BYTES),
)
plant(
    "result-over-1-mib",
    "A resulting file may have up to 2 MiB.",
    _beyond_the_limit(lambda call: limits.MIB < _largest_result(call) <= 2 * limits.MIB),
)
plant(
    "result-of-1-mib-refused",
    "A resulting file of exactly 1 MiB is refused.",
    refuses(lambda call: _largest_result(call) == limits.MIB),
)

plant = topic.on(REPLACE, "replace.per-file")
plant("file-version-ignored", "A file is changed whatever its version.", rewrites(_current_versions))
plant(
    "conflict-reported-as-written",
    "A conflict's receipt says that the file was written.",
    _each_receipt(lambda each: {"status": "written", "replacements": 1} if each["status"] == "conflict" else {}),
)
plant(
    "receipt-counts-one",
    "A receipt counts one replacement, however many there were.",
    _each_receipt(lambda each: {"replacements": min(1, each["replacements"])}),
)
plant(
    "receipt-has-the-old-version",
    "A receipt has the file's version from before the change.",
    edits(
        lambda call, result: {
            "receipts": [
                each | named if each["status"] == "written" else each
                for each, named in zip(result["receipts"], call.arguments["files"], strict=True)
            ]
        }
    ),
)
plant(
    "receipts-only-for-writes",
    "A file that was not written gets no receipt.",
    shows("receipts", lambda receipts: [each for each in receipts if each["status"] == "written"]),
)
plant("no-final-check", "The result lacks `finalCheck`.", omits("finalCheck"))
