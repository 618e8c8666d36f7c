"""The page on which a user allows a client some scopes and tools."""

from functools import partial
from html import escape

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from alticheck_simulator.cloud import Cloud
from alticheck_simulator.pages.frame import Form, notice, page, read_form
from alticheck_simulator.serving.oauth import CONSENT_PATH, Asked, Authorizations, consent
from alticheck_simulator.state.refusals import Refusal

_TITLE = "Allow access"
_MEANINGS = {
    "read": "Read projects and their content",
    "write": "Change projects and their content",
    "execute": "Run runtimes, terminals and jobs, which can spend credit",
    "ai.read": "See your AI connections and models",
    "ai.infer": "Ask AI models, which can cost provider fees",
    "ai.credentials.write": "Set up and remove AI keys",
}
_FORM = """\
<p><strong>{client}</strong> asks for access to the simulator. Your answer goes to <code>{destination}</code>.</p>
<form method="post">
<label for="identity">Sign in as</label>
<select id="identity" name="identity">{identities}</select>
{scopes}
<button name="decision" value="allow">Allow</button>
<button name="decision" value="deny">Deny</button>
</form>"""


def consent_route(cloud: Cloud) -> Route:
    return Route(CONSENT_PATH + "{key}", partial(_answer, cloud), methods=["GET", "POST"])


async def _answer(cloud: Cloud, request: Request) -> Response:
    try:
        fields = await read_form(request) if request.method == "POST" else None
    except Refusal as refusal:
        return page(_TITLE, notice("alert", refusal.message), refusal.status)
    with cloud.turn():
        waiting, key = cloud.world.state(Authorizations).asked, request.path_params["key"]
        if key not in waiting:
            return page(_TITLE, notice("alert", "This request is no longer open. Connect again from your client."), 404)
        if fields is None:
            return _form(cloud, waiting[key])
        response = _decide(cloud, waiting[key], fields)
        if isinstance(response, RedirectResponse):
            del waiting[key]
        return response


def _decide(cloud: Cloud, asked: Asked, fields: Form) -> Response:
    if fields.get("decision") != "allow":
        return RedirectResponse(asked.redirect(error="access_denied"), 303)
    scopes = [scope for scope in asked.scopes if scope in fields.getlist("scope")]
    identity = fields.get("identity", "")
    if not scopes or identity not in _identities(cloud):
        return _form(cloud, asked, "Choose who signs in and at least one scope, or deny the request.", fields)
    # A tool outside the scopes is not declined: it gets the 403 that tells a client which scope to ask for.
    declined = {name for scope in scopes for name in _tools(cloud, scope)} - set(fields.getlist("tool"))
    tools = frozenset(cloud.tools.keys() - declined) if declined else None
    return RedirectResponse(consent(cloud, asked, cloud.world.named_user(identity), scopes, tools), 303)


def _form(cloud: Cloud, asked: Asked, problem: str = "", sent: Form | None = None) -> Response:
    """It shows the choices that were `sent`. At first, everything is ticked."""
    form = _FORM.format(
        client=escape(asked.client.client_name or "A client with no name"),
        destination=escape(str(asked.params.redirect_uri)),
        identities="".join(_option(name, sent) for name in _identities(cloud)),
        scopes="\n".join(_scope(cloud, scope, sent) for scope in asked.scopes),
    )
    return page(_TITLE, (problem and notice("alert", problem)) + form, 400 if problem else 200, leads_away=True)


def _option(name: str, sent: Form | None) -> str:
    selected = " selected" if sent is not None and sent.get("identity") == name else ""
    return f'<option value="{escape(name)}"{selected}>{escape(name)}</option>'


def _scope(cloud: Cloud, scope: str, sent: Form | None) -> str:
    tools = _tools(cloud, scope)
    boxes = "".join(_checkbox("tool", name, cloud.tools[name].contract.short, sent) for name in tools)
    legend = _checkbox("scope", scope, f"{_MEANINGS[scope]} ({scope})", sent)
    return f"<fieldset>{legend}<details><summary>Tools of {scope}: {len(tools)}</summary>{boxes}</details></fieldset>"


def _checkbox(name: str, value: str, label: str, sent: Form | None) -> str:
    checked = " checked" if sent is None or value in sent.getlist(name) else ""
    return f'<label><input type="checkbox" name="{name}" value="{escape(value)}"{checked}> {escape(label)}</label>'


def _tools(cloud: Cloud, scope: str) -> list[str]:
    return [name for name, tool in cloud.tools.items() if tool.contract.scope == scope]


def _identities(cloud: Cloud) -> list[str]:
    """The first token name of each user who has one."""
    names: dict[str, str] = {}
    for name in cloud.tokens:
        names.setdefault(cloud.world.named_user(name).id, name)
    return list(names.values())
