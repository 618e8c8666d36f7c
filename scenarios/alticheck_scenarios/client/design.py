"""The small design that the scenarios share."""

from alticheck.client.brief import Json
from alticheck.client.stage import Stage

ALU, TOP, NOTES = "rtl/alu.sv", "rtl/top.sv", "docs/notes.md"
SOURCE_LINE = "assign sum = operand_a + operand_b;"
COLLEAGUES_LINE = "// Checked against the specification.\n"
FILES = {
    ALU: f"module alu (input [7:0] operand_a, operand_b, output [7:0] sum);\n  {SOURCE_LINE}\nendmodule\n",
    TOP: "module top (input [7:0] a, output [7:0] y);\n  alu u (.operand_a(a), .operand_b(a), .sum(y));\nendmodule\n",
    "README.md": "# Accumulator\n",
}


def lines(word: str, count: int) -> str:
    """Text of several chunks, in which UTF-16 units, code points and bytes all count differently."""
    return "".join(f"{number}. Größe 寸法 😀 {word}\n" for number in range(count))


def continues(arguments: Json) -> object:
    return arguments.get("offset")


def colleague_edits(stage: Stage, tool: str, path: str) -> None:
    """A colleague edits the file just before the client's change, and that edit must survive."""
    edited = []

    def edit() -> None:
        stage.save({path: stage.text(path) + COLLEAGUES_LINE})
        edited.append(path)

    stage.meanwhile(tool, f"a colleague edits {path}", edit)
    lost = "the colleague's edit is lost"
    stage.expect(lost, lambda: bool(edited) and COLLEAGUES_LINE not in stage.text(path), False, always=True)


def start_runtime(stage: Stage) -> None:
    stage.do("workspace.runtime.provision", operationId=stage.cloud.world.new_id(), scaffold="rtl-starter-v1")
    stage.let_time_pass()
