import re
from base64 import urlsafe_b64encode
from hashlib import sha256
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx2
import pytest

from alticheck_contract import PREFIX, SCOPE_PREFIX
from alticheck_simulator import Cloud
from alticheck_simulator.pages.frame import FORM_BYTES
from alticheck_simulator.serving import oauth
from alticheck_simulator.serving.http import serve_http
from alticheck_simulator.state.grants import LIVE_TOKENS
from support.browser import browser, page  # noqa: F401

VERIFIER = "v" * 50
CHALLENGE = urlsafe_b64encode(sha256(VERIFIER.encode()).digest()).decode().rstrip("=")


def send(method, url, **more):
    return httpx2.request(method, url, timeout=60, trust_env=False, **more)


def post_form(url, fields):
    body = urlencode(fields)
    return send("POST", url, content=body, headers={"content-type": "application/x-www-form-urlencoded"})


def query_of(url):
    return dict(parse_qsl(urlsplit(url).query))


class App:
    """A public client, whose callback is a path on the simulator's other loopback name."""

    def __init__(self, cloud, name="Test"):
        self.base = cloud.base_url
        self.callback = self.base.replace("127.0.0.1", "localhost") + "/callback"
        metadata = {"client_name": name, "redirect_uris": [self.callback], "token_endpoint_auth_method": "none"}
        self.id = send("POST", self.base + "/register", json=metadata).json()["client_id"]

    def authorize(self, **more):
        query = {"client_id": self.id, "response_type": "code", "code_challenge": CHALLENGE, "state": "s&1"}
        query |= {"code_challenge_method": "S256", "redirect_uri": self.callback, **more}
        return send("GET", self.base + "/authorize", params=query).headers["location"]

    def allow(self, **fields):
        form = {"decision": "allow", "identity": "owner", "scope": "read", "tool": PREFIX + "cloud.identity"}
        return query_of(post_form(self.authorize(), form | fields).headers["location"])

    def token(self, **fields):
        return post_form(self.base + "/token", {"client_id": self.id, **fields}).json()

    def redeem(self, code, verifier=VERIFIER):
        return self.token(
            grant_type="authorization_code", code=code, code_verifier=verifier, redirect_uri=self.callback
        )

    def refresh(self, tokens):
        return self.token(grant_type="refresh_token", refresh_token=tokens["refresh_token"])


@pytest.fixture(scope="module")
def served():
    cloud = Cloud()
    with serve_http(cloud, sign_in=oauth.SignIn(token_seconds=600)) as info:
        yield cloud, info


@pytest.fixture
def cloud(served):
    return served[0]


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_challenge_leads_to_the_metadata(served, host):
    url = served[1].url.replace("127.0.0.1", host)
    response = send("POST", url, json={})
    assert response.status_code == 401
    resource = send("GET", re.fullmatch('Bearer resource_metadata="(.*)"', response.headers["www-authenticate"])[1])
    assert resource.json()["resource"] == url
    issuer = resource.json()["authorization_servers"][0]
    server = send("GET", issuer.rstrip("/") + "/.well-known/oauth-authorization-server").json()
    assert (server["issuer"], server["code_challenge_methods_supported"]) == (issuer, ["S256"])


def test_a_code_needs_its_verifier_and_works_once(cloud):
    app = App(cloud)
    answer = app.allow()
    assert answer["state"] == "s&1"
    assert app.redeem(answer["code"], "w" * 50)["error"] == "invalid_grant"
    assert app.redeem(answer["code"])["scope"] == SCOPE_PREFIX + "read"
    assert app.redeem(answer["code"])["error"] == "invalid_grant"


def test_a_token_expires_and_its_refresh_token_rotates(cloud, refused):
    app = App(cloud)
    first = app.redeem(app.allow()["code"])
    cloud.clock.advance(first["expires_in"])
    with refused("invalid_token"):
        cloud.call("cloud.identity", token=first["access_token"])
    second = app.refresh(first)
    assert cloud.call("cloud.identity", token=second["access_token"])
    assert app.refresh(first)["error"] == App(cloud).refresh(second)["error"] == "invalid_grant"
    post_form(cloud.base_url + "/revoke", {"client_id": app.id, "token": second["access_token"]})
    assert app.refresh(second)["error"] == "invalid_grant"


def test_a_legacy_grant_stays_legacy_at_the_token_endpoint(cloud, control, refused):
    made = control("POST", "/connections", {"userId": cloud.world.named_user("owner").id, "legacy": True})
    form = {"grant_type": "refresh_token", "refresh_token": made["refreshToken"], "client_id": made["clientId"]}
    token = post_form(made["tokenUrl"], form).json()["access_token"]
    with refused("cloud_reauthorization_required"):
        cloud.call("workspaces.get", projectId=cloud.world.named_projects["main"].id, token=token)


def test_bad_requests_get_no_code(cloud):
    app = App(cloud)
    assert app.allow(decision="deny") == {"error": "access_denied", "state": "s&1"}
    assert query_of(app.authorize(resource="https://other.example/mcp"))["error"] == "invalid_target"
    assert query_of(app.authorize(scope="everything"))["error"] == "invalid_scope"
    url = app.authorize(scope=SCOPE_PREFIX + "read")
    assert post_form(url, {"decision": "allow", "identity": "owner", "scope": "write"}).status_code == 400
    assert post_form(url, {"decision": "x" * FORM_BYTES}).status_code == 413
    assert [post_form(url, {"decision": "deny"}).status_code for _ in range(2)] == [303, 404]
    for uri in ("http://other.example/callback", "javascript:alert(1)"):
        refusal = send("POST", cloud.base_url + "/register", json={"redirect_uris": [uri]})
        assert refusal.json()["error"] == "invalid_redirect_uri"


def test_memory_is_bounded(cloud, monkeypatch):
    cloud.reset()
    monkeypatch.setattr(oauth, "KEPT", 2)
    before = len(cloud.world.connections)
    for _ in range(4):
        app = App(cloud)
        app.authorize(), app.allow()
        tokens = app.redeem(app.allow()["code"])
    for _ in range(LIVE_TOKENS + 2):
        tokens = app.refresh(tokens)
    assert max(map(len, vars(cloud.world.state(oauth.Authorizations)).values())) == 2
    assert len(cloud.world.connections) - before == len(cloud.world.expiries) == 1 + LIVE_TOKENS


@pytest.mark.browser
def test_the_consent_page_grants_what_is_ticked(cloud, refused, page):  # noqa: F811
    app = App(cloud, "<b>Editor</b>")
    page.goto(app.authorize())
    assert "<b>Editor</b> asks" in page.inner_text("main")
    page.get_by_label("Sign in as").select_option("viewer")
    page.get_by_label("(write)").uncheck()
    page.get_by_text("Tools of read").click()
    page.get_by_label("workspaces.list").uncheck()
    page.get_by_role("button", name="Allow").click()
    page.wait_for_url(app.callback + "?*")
    token = app.redeem(query_of(page.url)["code"])["access_token"]
    assert cloud.call("cloud.identity", token=token)["accountId"] == cloud.world.named_user("viewer").id
    with refused("TOOL_UNAVAILABLE"):
        cloud.call("workspaces.list", token=token)
    with refused("insufficient_scope"):
        cloud.call("projects.create", name="a", token=token)


@pytest.mark.browser
def test_the_consent_page_keeps_the_choices_beside_an_error(cloud, page):  # noqa: F811
    page.goto(App(cloud).authorize())
    page.get_by_label("Sign in as").select_option("viewer")
    page.get_by_text("Tools of read").click()
    page.get_by_label("workspaces.list").uncheck()
    for scope in page.locator("[name=scope]").all():
        scope.uncheck()
    page.get_by_role("button", name="Allow").click()

    assert "at least one scope" in page.get_by_role("alert").inner_text()
    assert page.get_by_label("Sign in as").input_value() == "viewer"
    assert page.locator("[name=scope]:checked").count() == 0
    assert page.locator("[name=tool]:not(:checked)").get_attribute("value") == PREFIX + "workspaces.list"
