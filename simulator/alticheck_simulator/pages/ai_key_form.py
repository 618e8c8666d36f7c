"""The form behind `setupUrl`, which takes a provider key."""

from functools import partial
from html import escape

from starlette.requests import Request
from starlette.responses import HTMLResponse
from starlette.routing import Route

from alticheck_simulator.backends.ai_keys import SETUP_PATH, pending_setup, submit_form
from alticheck_simulator.cloud import Cloud
from alticheck_simulator.pages import web_routes
from alticheck_simulator.pages.frame import notice, page, read_form
from alticheck_simulator.state.refusals import Refusal

_FORM = """\
<p>This is a simulator, so enter a made-up key for {provider}. The link works once.</p>
<form method="post">
<label for="token">Your bearer token, to sign in</label>
<input id="token" name="token" type="password" autocomplete="off" required>
<label for="key">Provider key</label>
<input id="key" name="key" type="password" autocomplete="off" required>
<button>Save key</button>
</form>"""


@web_routes
def routes(cloud: Cloud) -> list[Route]:
    return [Route(SETUP_PATH + "{transaction}", partial(_answer, cloud), methods=["GET", "POST"])]


async def _answer(cloud: Cloud, request: Request) -> HTMLResponse:
    transaction = request.path_params["transaction"]
    if request.method != "POST":
        return _form(cloud, transaction)
    try:
        fields = await read_form(request)
        with cloud.turn():
            connection = cloud.world.connection_of(fields.get("token", "").strip())
            submit_form(cloud, transaction, connection.user if connection else None, fields.get("key", ""))
    except Refusal as refusal:
        return _form(cloud, transaction, refusal.message, refusal.status)
    return _page(notice("status", "The key is saved. You can close this page."))


def _form(cloud: Cloud, transaction: str, problem: str = "", status: int = 200) -> HTMLResponse:
    try:
        with cloud.turn():
            setup = pending_setup(cloud, transaction)
    except Refusal as refusal:
        return _page(notice("alert", f"{refusal.message} Ask for a new link."), refusal.status)
    return _page((problem and notice("alert", problem)) + _FORM.format(provider=escape(setup.provider)), status)


def _page(content: str, status: int = 200) -> HTMLResponse:
    return page("Connect an AI provider", content, status)
