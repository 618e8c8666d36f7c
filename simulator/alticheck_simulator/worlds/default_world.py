"""The world that a Cloud starts with. Names and files are made when first used, once for each seed."""

from functools import lru_cache, partial
from typing import TYPE_CHECKING

from alticheck_simulator.engine.registry import seeds
from alticheck_simulator.state.cloud_state import CloudState
from alticheck_simulator.state.model import Details, OrganizationRole, Profile, User
from alticheck_simulator.state.store import File, Files
from alticheck_simulator.state.world import World

if TYPE_CHECKING:
    from faker import Faker

PROJECTS = 60
USERS = 70
NOTES = 110

_ALU = """\
// Rechenwerk · 演算器 😀
module alu #(parameter int WIDTH = 8) (input logic [WIDTH-1:0] a, b, input logic subtract, output logic [WIDTH-1:0] y);
  assign y = subtract ? a - b : a + b;
endmodule
"""
_TOP = """\
module top (input logic clk, input logic [7:0] step, output logic [7:0] total);
  logic [7:0] sum;
  alu #(.WIDTH(8)) adder (.a(total), .b(step), .subtract(1'b0), .y(sum));
  always_ff @(posedge clk) total <= sum;
endmodule
"""
_TESTBENCH = """\
module top_tb;
  logic clk = 0;
  logic [7:0] total;
  top dut (.clk, .step(8'd1), .total);
  always #5 clk = ~clk;
endmodule
"""
# An empty GDSII library. Its records: HEADER, BGNLIB, LIBNAME, UNITS, ENDLIB.
_GDS = bytes.fromhex(
    "000600020258"
    "001c0102" + "07eb00010001000000000000" * 2 + "00080206544f5000"
    "001403053e4189374bc6a7f03944b82fa09b5a54"
    "00040400"
)


def default_world(cloud: CloudState) -> None:
    world = cloud.world
    owner = _add_people(world)
    for index, user in enumerate(world.users.values()):
        user.prepare(Profile, partial(_profile, cloud.seed, index))

    for name, creator in (("main", owner), ("nda", owner), ("foreign", world.named_user("outsider"))):
        project = world.named_projects[name] = world.add_project(creator)
        project.prepare(Files, partial(_design, cloud.seed))
        if creator is owner:
            project.members[world.named_user("editor").id] = "editor"
            project.members[world.named_user("viewer").id] = "viewer"
    world.named_projects["nda"].nda = "protected"
    while len(world.projects) < PROJECTS:
        world.add_project(owner)
    for index, project in enumerate(world.projects.values()):
        project.prepare(Details, partial(_details, cloud.seed, index))
    seeds.run(cloud)


def _add_people(world: World) -> User:
    home, elsewhere = world.add_organization(), world.add_organization()
    roles: dict[str, OrganizationRole] = {"owner": "owner", "admin": "admin", "editor": "member", "viewer": "member"}
    for name, role in roles.items():
        world.tokens[name] = world.connect(world.add_user(home, role, devices=2))
    world.tokens["outsider"] = world.connect(world.add_user(elsewhere, "owner", devices=1))
    owner = world.named_user("owner")
    world.tokens["readOnly"] = world.connect(owner, ["read"])
    world.tokens["legacy"] = world.connect(owner, legacy=True)
    while len(world.users) < USERS:
        world.add_user(home)
    return owner


def _faker(seed: int) -> "Faker":
    from faker import Faker

    fake = Faker(providers=["faker.providers.person", "faker.providers.lorem"], use_weighting=False)
    fake.seed_instance(seed)
    return fake


@lru_cache(maxsize=16)
def _names(seed: int) -> list[tuple[str, str]]:
    fake = _faker(seed)
    return [(fake.first_name(), fake.last_name()) for _ in range(USERS)]


def _profile(seed: int, index: int) -> Profile:
    first, last = _names(seed)[index]
    return Profile(f"{first} {last}", f"{first}.{last}{index}@example.com".lower())


@lru_cache(maxsize=16)
def _titles(seed: int) -> list[tuple[str, str]]:
    fake = _faker(seed)
    blocks = ("core", "bridge", "cache", "decoder", "filter", "timer")
    return [(f"{fake.unique.word()} {fake.random.choice(blocks)}", fake.sentence()) for _ in range(PROJECTS)]


def _details(seed: int, index: int) -> Details:
    title, description = _titles(seed)[index]
    return Details(title.capitalize(), title.lower().replace(" ", "-"), description)


@lru_cache(maxsize=16)
def sample_contents(seed: int) -> dict[str, File]:
    fake = _faker(seed)
    texts = {
        "README.md": f"# Accumulator\n\n{fake.paragraph()}\n",
        "docs/Übersicht 概要.md": "".join(f"{line}. Größe 寸法 😀 {fake.sentence()}\n" for line in range(500)),
        "rtl/alu.sv": _ALU,
        "rtl/top.sv": _TOP,
        "tb/top_tb.sv": _TESTBENCH,
        **{f"notes/{index:03}-{fake.word()}.md": fake.sentence() + "\n" for index in range(NOTES)},
    }
    return {"layout/top.gds": File(_GDS), **{path: File(text.encode()) for path, text in texts.items()}}


def _design(seed: int) -> Files:
    files = Files()
    for path, file in sample_contents(seed).items():
        files.put(path, file)
    return files
