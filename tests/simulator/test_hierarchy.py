import pytest

BODIES = {
    "comments and strings": ('// a x();\n/* a y(); */ initial $display("; a z();"); a u();', "a:u"),
    "attributes": ('(* keep = "1" *) a u((* x *) .p(q)); always @(*) y = 1; b v();', "a:u b:v"),
    "parameters": ("a #(.W(f(1)), .T(logic [1:0])) u(); b #8 v();", "a:u b:v"),
    "arrays and lists": ("a u[3:0][1:0] (), v(), \\w+1 ();", "a:u a:v a:w+1"),
    "generate": (
        "generate for (genvar i = 0; i < 2; i++) begin : g a u(); end : g if (P) b v(); else c w(); endgenerate "
        "case (P) 0: d x(); default: e y(); endcase",
        "a:u b:v c:w d:x e:y",
    ),
    "look-alikes": (
        "function automatic t f(x); endfunction : f task k(); begin : l run(1); #D run(2); @e run(3); end endtask "
        "and g(o, i, j); bind m probe p(); p::t v = f(1); assert property (x);",
        "",
    ),
    "macros": (
        "`define M(x) a x(); \\\r\n a y();\n`CHECK(p, q) b u(); `PLAIN c `PARAMETERS v(); `CPU w(.p(q)); `LOG say(1);",
        "b:u c:v `CPU:w",
    ),
    "ifdef": ('`include "x.svh"\n`ifdef A a u(); `elsif B b u(); `else c u(); `endif', "a:u b:u c:u"),
    "ifdef around the type": ("`ifdef A a #(1) `else b `endif u();", "a:u b:u"),
    "ifdef around a bracket": ("`ifndef A a u( `else b v( `endif .p(q)); c w();", "a:u b:v c:w"),
    "nested module": ("module inner; a x(); endmodule inner u();", "inner:u"),
    "broken text": ("\0 \x01 § " * 50 + "; a u(); b v(", "a:u b:v"),
}


def hierarchy(project, sources, **arguments):
    project.model.files.put_all({path: text.encode() for path, text in sources.items()})
    return project.call("workspace.source.hierarchy", **arguments)


def module(name, *children):
    return f"module {name}; {' '.join(f'{child} u{index}();' for index, child in enumerate(children))} endmodule\n"


@pytest.mark.parametrize(("body", "expected"), BODIES.values(), ids=BODIES)
def test_instances(project, body, expected):
    header = "\ufeff`timescale 1ns/1ps // ü\nmodule automatic top import p::*; #(parameter P = 1) (bus.in b);"
    entries = hierarchy(project, {"top.sv": f"{header}\n{body}\nendmodule : top\n{module('next', 'z')}"})["entries"]
    assert " ".join(f"{each['module']}:{each['instance']}" for each in entries if each["depth"] == 1) == expected


@pytest.mark.parametrize(
    ("sources", "root"),
    [
        ({"a.v": module("z") + module("y")}, "z"),
        ({"a.v": module("laptop") + module("z_top") + module("b_TOP")}, "b_TOP"),
        ({"a.v": module("a"), "rtl/top/b.sv": module("b")}, "b"),
        ({"a.v": module("top") + module("chip", "top", "chip"), "tb/top_tb.sv": module("top_tb", "chip")}, "chip"),
        ({"a.v": module("a", "top") + module("top", "a")}, "top"),
        ({"a.svh": module("a")}, None),
    ],
)
def test_root(project, sources, root):
    assert hierarchy(project, sources)["root"] == root


def test_each_type_is_expanded_once_to_depth_six(project):
    chain = "".join(module(f"m{level}", f"m{level + 1}") for level in range(1, 9))
    entries = hierarchy(project, {"a.sv": module("top", "m1", "m1", "top", "missing") + chain})["entries"]
    assert [(each["depth"], each["state"]) for each in entries] == [
        *((depth, "expanded") for depth in range(6)),
        (6, "depth-limit"),
        (1, "repeated"),
        (1, "cycle"),
        (1, "unresolved"),
    ]


def test_pages_and_limits(project, refused):
    sources = {"a.sv": module("top", *["x"] * 1999) + module("wide", *["x"] * 2001)}
    assert hierarchy(project, sources)["nextOffset"] == 50
    assert hierarchy(project, {}, offset=1950)["nextOffset"] is None
    with refused("HIERARCHY_TOO_COMPLEX"):
        hierarchy(project, {}, root="wide")
    with refused("HIERARCHY_TOO_COMPLEX"):
        hierarchy(project, {"b.sv": module("one_more", "x")})
