import httpx2
import pytest

from alticheck_simulator import Cloud
from alticheck_simulator.pages.frame import FORM_BYTES
from alticheck_simulator.serving.http import serve_http
from support.browser import browser, page  # noqa: F401


@pytest.fixture(scope="module")
def cloud():
    served = Cloud()
    with serve_http(served):
        yield served


def set_up(cloud, provider):
    return cloud.call("ai.credentials.setup", provider=provider, expectedGeneration=0)


def state(cloud, setup):
    return cloud.call("ai.credentials.status", transaction=setup["transaction"])["state"]


@pytest.mark.browser
def test_the_form_takes_a_key_once_from_its_user(cloud, page):  # noqa: F811
    def send(identity):
        page.get_by_label("bearer token").fill(cloud.tokens[identity])
        page.get_by_label("Provider key").fill("<b>made-up</b>")
        page.get_by_role("button", name="Save key").click()

    setup = set_up(cloud, "openai")
    page.goto(setup["setupUrl"])
    send("admin")
    assert "Sign in as the user" in page.get_by_role("alert").inner_text()
    assert (state(cloud, setup), "made-up</b>" in page.content()) == ("pending", False)
    send("owner")
    assert "saved" in page.get_by_role("status").inner_text()
    assert state(cloud, setup) == "completed"
    assert "openai" in {model["provider"] for model in cloud.call("ai.models.list")["models"]}
    assert page.goto(setup["setupUrl"]).status == 410
    assert page.get_by_label("Provider key").count() == 0


def test_a_refused_form_saves_nothing(cloud):
    setup = set_up(cloud, "google")

    def post(body, url=setup["setupUrl"]):
        return httpx2.post(url, content=body, timeout=60, trust_env=False).status_code

    signed = f"token={cloud.tokens['owner']}&key="
    assert [post("key=k"), post(signed), post(signed + "k" * FORM_BYTES)] == [403, 400, 413]
    assert post(signed + "k", setup["setupUrl"] + "0") == 404
    with cloud.turn():
        cloud.clock.advance(600)
    assert (post(signed + "k"), state(cloud, setup)) == (410, "expired")
