"""With a marked secret in every place where a user can put one, no output holds it."""

import base64
import shlex
import sys

import pytest

from alticheck import redaction
from alticheck.masking import without_names
from support.command import ALTICHECK, alticheck

PLACES = ("token", "control", "header", "identity", "user", "path", "query", "fragment", "controlpath", "inherited")
MARKED = {place: f"Zq7{place}W4x9" for place in PLACES}
SETTINGS = 'headers.X-Key = "TENANT"\nidentities.viewer.token_env = "VIEWER"\n'
VARIABLES = {"ALTICHECK_CONTROL_TOKEN": MARKED["control"], "TENANT": MARKED["header"], "VIEWER": MARKED["identity"]}


def assert_hidden(ran, *secrets):
    assert [each for each in secrets if each in ran.all_output] == []


def marked_url(url):
    address = url.replace("://", f"://me:{MARKED['user']}@")
    return f"{address}/{MARKED['path']}?k={MARKED['query']}#{MARKED['fragment']}"


def echo_everything(server, request):
    everything = " ".join([request.path, *request.headers.values(), *MARKED.values()])
    if request.method == "server/discover":
        message = server.ask(request)[1]
        message["result"]["_meta"]["io.modelcontextprotocol/serverInfo"]["name"] = everything
        request.send(200, message)
    elif request.tool:
        request.refuse(500, -32603, everything)
    else:
        return None
    return True


@pytest.mark.parametrize("command", [["check", "--allow=all", "--tool=cloud.*", "-n", "2"], ["cleanup"], ["init"]])
@pytest.mark.parametrize("reachable", [True, False])
def test_url_headers_and_tokens(serve, tmp_path, command, reachable):
    server = serve(echo_everything)
    (tmp_path / "alticheck.toml").write_text(SETTINGS)
    if not reachable:
        server.stop()
    control = f"{server.control_url}?key={MARKED['controlpath']}"
    target = ["--url", marked_url(server.url), *([] if reachable else ["--control-url", control])]
    force = ["--force"] if command == ["init"] else []
    others = {"DEPLOY_TOKEN": MARKED["inherited"], "A_SECRET": MARKED["token"], "B_SECRET": MARKED["controlpath"]}

    ran = alticheck(tmp_path, *command, *target, *force, ALTICHECK_TOKEN=server.token, **VARIABLES, **others)

    assert ran.code == {"check": 1 if reachable else 2, "init": 0 if reachable else 2, "cleanup": 0}[command[0]]
    assert_hidden(ran, server.token, *MARKED.values(), base64.b64encode(f"me:{MARKED['user']}".encode()).decode())


def test_stdio_command(tmp_path):
    serve = shlex.join([*ALTICHECK, "serve", "--stdio", "--defect", "reads/offsets-count-code-points"])
    (tmp_path.parent / f"{tmp_path.name}.sh").write_text(f"exec {serve}\n")
    secrets = ["swordfish", "marlin", "Zq7positionalW4x9", "tuna"]
    command = "env DB_PASSWORD={} sh {script} --api-key {} {} --db=postgres://me:{}@db/x".format(
        *secrets, script=tmp_path.parent / f"{tmp_path.name}.sh"
    )

    ran = alticheck(tmp_path, "check", "--stdio", command, "--allow", "write", "--clause", "read.utf16-chunks")

    assert ran.code == 1 and "--api-key" in ran.stdout
    assert_hidden(ran, *secrets)


@pytest.mark.parametrize("stream", ["stderr", "stdout"])
def test_last_words_of_a_server(tmp_path, stream):
    words = "cannot connect to postgres://app:swordfish@db: password marlin, DSN=tuna, Zq7ownW4x9"
    script = tmp_path.parent / f"{tmp_path.name}.py"
    script.write_text(f"import sys\nprint({words!r}, file=sys.{stream})\nsys.exit(3)\n")

    ran = alticheck(tmp_path, "check", "--stdio", shlex.join([sys.executable, str(script)]))

    assert "cannot connect" in ran.all_output
    assert_hidden(ran, "swordfish", "marlin", "tuna", "Zq7ownW4x9")


def test_command_that_was_left_unquoted(tmp_path):
    ran = alticheck(tmp_path, "check", "--stdio", "env", "DB_PASSWORD=swordfish", "node")

    assert ran.code == 2 and "unexpected" in ran.stderr
    assert_hidden(ran, "swordfish")


def test_client_command_and_what_it_prints(tmp_path):
    command = 'API_KEY=swordfish; echo "error: $API_KEY $PROVIDER_TOKEN" >&2; false'

    ran = alticheck(tmp_path, "client", "--command", command, "--scenario", "read/*", PROVIDER_TOKEN="marlinmarlin")

    assert "crashed" in ran.all_output
    assert_hidden(ran, "swordfish", "marlinmarlin")


def test_refusal_that_names_another_project(serve):
    def refuse(server, request):
        if request.tool == "projects.update":
            request.refuse(409, -32000, "The slug is taken by 'Falcon tapeout'.", owner="maria@example.test")
            return True
        return None

    ran = serve(refuse).check("--tool", "projects.update", "--depth", "smoke")

    assert "The slug is taken" in ran.stdout
    assert_hidden(ran, "Falcon", "tapeout", "maria")


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("Conflicts with project falcon.", "Conflicts with project ▒."),
        ("Falcon Tapeout has this slug", "▒ ▒ has this slug"),
        ("It clashes with falcon-v2 and Heron", "It clashes with ▒ and ▒"),
        ("falcon", "▒"),
        ("locked by 7d0c5c0e-6f4b-4c53-9c0a-0d6a3b6f1a11", "locked by ▒"),
        ("FILE_VERSION_CONFLICT", "FILE_VERSION_CONFLICT"),
        ("The project was not found: 'rtl/alu_1f.sv' is stale", "The project was not found: 'rtl/alu_1f.sv' is stale"),
        ("TypeError: manifestVersion must have 64 digits", "TypeError: manifestVersion must have 64 digits"),
    ],
)
def test_names_in_prose(said, shown):
    assert without_names(said, "rtl/alu_1f.sv") == shown


@pytest.mark.parametrize(
    ("command", "secrets"),
    [
        ("node server.js --port 8000 -p 9000 --mode production", []),
        ("python3 -m my_server --defect git/history-default-of-51 --stdio", []),
        ("docker run -e NODE_ENV=test -e PGPASSWORD=fish image", ["fish"]),
        ("server --token=fish --header X-Key:eels", ["fish", "X-Key:eels"]),
        ("sh -c 'TOKEN=fish node server.js'", ["fish", "fish node server.js"]),
        ("proxy https://example.test/v1/key/fish/mcp", ["fish"]),
    ],
)
def test_what_counts_as_a_secret_in_a_command(command, secrets):
    assert list(dict.fromkeys(redaction.in_command(command))) == secrets


def test_secret_is_found_encoded_or_cut_short():
    secrets = redaction.Secrets()
    secrets.add("sk/9fA3kQ7LmZ2xT8bW<")

    assert "9fA3" not in secrets.redact("sk%2F9fA3kQ7LmZ2xT8bW%3C, token sk/9fA3kQ7Lm…")
    assert secrets.redact(base64.b64encode(b"sk/9fA3kQ7LmZ2xT8bW<").decode()).rstrip("=") == "[secret]"
