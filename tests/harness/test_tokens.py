"""`access.token`, on servers that verify too little and on correct ones behind gateways."""

import base64

import pytest

from alticheck.topics.access.false_tokens import made_up_like
from support.command import alticheck
from support.servers import simulator

SMOKE = ("--allow", "none", "--depth", "smoke", "--tool", "cloud.identity")
ONE_CHECK = ("--allow", "none", "--check", "tokens/every-request-needs-a-token")
CLAIMS = base64.urlsafe_b64encode(b'{"sub":"owner"}').decode()
JWT = f"eyJhbGciOiJIUzI1NiJ9.{CLAIMS}.4pcPyMD09olPSyXnrXCjTwXyr4BsezdI1AVTmud2fU4"


def token_of(request):
    return request.headers.get("authorization", "").removeprefix("Bearer ")


def as_owner_if(lets_in):
    def hook(server, request):
        if lets_in(request):
            del request.headers["authorization"]
            request.headers["authorization"] = f"Bearer {server.token}"

    return hook


def page(request, status):
    request.send(status, b"<html><h1>No entry</h1></html>", {"Content-Type": "text/html"})
    return True


def with_header(server, name):
    (server.folder / "alticheck.toml").write_text(f'format = 1\n[headers]\n{name} = "EXTRA"\n')


@pytest.mark.parametrize("lets_in", [lambda request: not token_of(request), token_of], ids=["none", "made-up"])
def test_a_stranger_served_as_the_owner_fails_a_read_only_smoke_run(serve, lets_in):
    ran = serve(as_owner_if(lets_in)).run("check", *SMOKE)

    assert (ran.code, ran.failed_clauses) == (1, {"access.token"})


@pytest.mark.parametrize(
    "lets_in",
    [lambda token: f".{CLAIMS}." in token, lambda token: token == JWT or token.endswith(f".{CLAIMS}.")],
    ids=["any-signature", "no-signature"],
)
def test_a_jwt_must_be_verified(serve, lets_in):
    ran = serve(as_owner_if(lambda request: lets_in(token_of(request)))).run("check", *SMOKE, ALTICHECK_TOKEN=JWT)

    assert (ran.code, ran.failed_clauses) == (1, {"access.token"})
    assert CLAIMS not in ran.all_output


@pytest.mark.parametrize("scheme", ["Bearer", "Basic"])
@pytest.mark.parametrize(("status", "code"), [(None, 1), (400, 0), (403, 0)])
def test_a_header_that_holds_no_bearer_token_is_turned_away(serve, scheme, status, code):
    def is_odd(request):
        words = request.headers.get("authorization", "").split()
        return words == ["Bearer"] if scheme == "Bearer" else words[:1] == ["Basic"]

    hook = (lambda server, request: is_odd(request) and page(request, status)) if status else as_owner_if(is_odd)
    ran = serve(hook).run("check", *SMOKE)

    assert (ran.code, ran.failed_clauses) == (code, {"access.token"} if code else set())


@pytest.mark.parametrize("worse", [lambda request: not token_of(request), lambda request: not request.tool])
def test_a_known_hole_excuses_no_wider_one(serve, worse):
    holes = [lambda request: not token_of(request) and not request.tool]
    server = serve(as_owner_if(lambda request: holes[-1](request)))
    server.run("check", *SMOKE, "--write-baseline", "known.toml")
    assert server.run("check", *SMOKE, "--baseline", "known.toml", "--out", "old").code == 0

    holes.append(worse)

    assert server.run("check", *SMOKE, "--baseline", "known.toml").code == 1
    assert alticheck(server.folder, "diff", "old", "alticheck-out").code == 1


def test_a_write_that_runs_despite_its_401_fails(serve):
    def hook(server, request):
        if request.tool == "workspace.file.write" and not token_of(request):
            as_owner_if(bool)(server, request)
            server.ask(request)
            return page(request, 401)
        return None

    server = serve(hook)
    ran = server.check("--tool", "workspace.file.write", "--clause", "access.token")

    assert ran.tools("fail") == {"workspace.file.write"}
    assert not server.scratch_projects()


@pytest.mark.parametrize("defect", ["session-stands-in-for-token", "anyone-ends-a-session"])
def test_sessions_are_judged_beside_the_negotiated_revision(tmp_path, defect):
    with simulator(tmp_path, "--defect", f"transport/{defect}") as server:
        ran = server.check("--tool", "cloud.identity", "--clause", "access.token")

    assert (ran.code, ran.failed_clauses) == (1, {"access.token"})


def test_a_gateways_401_page_passes_and_its_hiccup_is_no_answer(serve):
    hiccups = [502]

    def hook(server, request):
        return token_of(request) != server.token and page(request, hiccups.pop() if hiccups else 401)

    ran = serve(hook).run("check", *SMOKE)

    assert (ran.code, ran.verdicts["tokens/every-request-needs-a-token"], hiccups) == (0, "pass", [])


@pytest.mark.parametrize(("is_open", "code"), [(False, 0), (True, 1)])
def test_a_gateways_key_is_still_sent(serve, is_open, code):
    def hook(server, request):
        if request.headers.get("x-gateway") != "gateway-key":
            return page(request, 401 if is_open else 403)
        return as_owner_if(lambda request: is_open)(server, request)

    server = serve(hook)
    with_header(server, "X-Gateway")

    assert server.run("check", *ONE_CHECK, EXTRA="gateway-key").code == code


def test_a_key_that_is_a_second_way_in_is_left_out(serve):
    server = serve(as_owner_if(lambda request: request.headers.get("x-api-key") == "second-way"))
    with_header(server, "X-Api-Key")

    assert server.run("check", *ONE_CHECK, EXTRA="second-way").code == 0


@pytest.mark.parametrize(("is_open", "code"), [(False, 0), (True, 1)])
def test_a_token_in_a_configured_header_is_the_runs_token(serve, is_open, code):
    server = serve(as_owner_if(lambda request: is_open))
    with_header(server, "Authorization")

    assert server.run("check", *ONE_CHECK, EXTRA=f"Bearer {server.token}", ALTICHECK_TOKEN="").code == code


def test_the_urls_user_does_not_stand_in_for_the_token(serve):
    server = serve(as_owner_if(lambda request: token_of(request) == "Basic dXNlcjpwYXNzd29yZA=="))
    url = server.url.replace("//", "//user:password@")

    assert alticheck(server.folder, "check", "--url", url, *ONE_CHECK, ALTICHECK_TOKEN=server.token).code == 0


def test_a_run_with_no_token_leaves_the_clause_untested(serve):
    ran = serve(as_owner_if(bool)).run("check", *SMOKE, ALTICHECK_TOKEN="")

    assert (ran.code, ran.verdicts["tokens/every-request-needs-a-token"]) == (0, "untested")


@pytest.mark.parametrize("token", ["ab", "---", "user-1", "QUJD" * 8 + "QQ==", "0f" * 32, JWT])
def test_a_made_up_token_differs_in_more_than_the_bits_that_base64_ignores(token):
    assert token.rstrip("=")[:-1] not in [each.rstrip("=")[:-1] for each in made_up_like(token).values()]
