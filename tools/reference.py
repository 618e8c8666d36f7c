"""Prints docs/reference.md from the contract: `python -m tools.reference > docs/reference.md`."""

from collections.abc import Iterator
from itertools import groupby

from alticheck_contract import CLAUSES, CONTRACT_VERSION, PREFIX, SCOPE_PREFIX, TOOLS, Clause, Tool

_MOST_NAMED = 6


def _arguments(tool: Tool) -> str:
    required = tool.input_schema["required"]
    return ", ".join(f"`{name}`" + ("" if name in required else "?") for name in tool.input_schema["properties"])


def _row(tool: Tool) -> str:
    return f"| `{tool.short}` | {tool.scope} | {_arguments(tool)} | {tool.description} | {tool.returns} |"


def _judged_on(clause: Clause) -> str:
    if clause.binds_clients:
        return "clients"
    if len(clause.tools) > _MOST_NAMED:
        return f"{len(clause.tools)} tools"
    return ", ".join(f"`{tool.short}`" for tool in clause.tools)


def _lines() -> Iterator[str]:
    yield "# Tools and clauses\n"
    yield f"Generated from the contract's data ({CONTRACT_VERSION}) by `python -m tools.reference`.\n"
    yield "## Tools\n"
    yield f"Each name starts with `{PREFIX}`, and each scope with `{SCOPE_PREFIX}`. `?` marks an optional argument."
    yield "The tools named `workspace.*` are the ones that NDA protection guards."
    for topic, tools in groupby(TOOLS.values(), lambda tool: tool.topic):
        yield f"\n### {topic}\n\n| tool | scope | arguments | does | returns |\n| --- | --- | --- | --- | --- |"
        yield from map(_row, tools)
    yield "\n## Clauses\n"
    yield "A server or client can fail only on a clause. A name in `code style` is the contract's own; other field"
    yield 'names and error codes are open. "Refused" means a tool error, a JSON-RPC error or an HTTP 4xx,'
    yield "and no change of state. A crash, a hang, or an unrelated rate-limit, authentication, session or internal"
    yield "error is never a refusal.\n"
    yield "`message.contents` fails only where no field of a result could be the promised one. Where one could, but"
    yield "cannot be located, it is untested. So it is where a list may be empty: an open field may show that as `[]`,"
    yield "as null, or by being left out.\n"
    yield "| id | clause | judged on |\n| --- | --- | --- |"
    yield from (f"| `{clause.id}` | {clause.text} | {_judged_on(clause)} |" for clause in CLAUSES.values())


def page() -> str:
    return "\n".join(_lines()) + "\n"


if __name__ == "__main__":
    print(page(), end="")
