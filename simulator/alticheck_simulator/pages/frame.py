"""What the web pages share: their frame, their headers and the reading of a form."""

from html import escape
from urllib.parse import parse_qsl

from starlette.datastructures import ImmutableMultiDict
from starlette.requests import Request
from starlette.responses import HTMLResponse

from alticheck_contract import limits
from alticheck_simulator.state.refusals import Refusal

FORM_BYTES = 64 * limits.KIB
Form = ImmutableMultiDict[str, str]

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"
_STYLE = """
:root { color-scheme: light dark; font: 1rem/1.5 system-ui, sans-serif }
main { max-width: 34rem; margin: 3rem auto; padding: 0 1rem; overflow-wrap: anywhere }
label { display: block }
input, select, button { box-sizing: border-box; font: inherit }
input[type=password], select { width: 100%; margin-bottom: 1rem; padding: .4rem }
fieldset { margin: 0 0 1rem }
details { margin-left: 1.5rem }
button { padding: .4rem 1rem }
[role] { font-weight: bold }
"""


def page(title: str, content: str, status: int = 200, *, leads_away: bool = False) -> HTMLResponse:
    """`content` is HTML. A form `leads_away` if its answer redirects to another origin, which `form-action` stops."""
    html = (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title>\n<style>{_STYLE}</style>\n"
        f"<main>\n<h1>{escape(title)}</h1>\n{content}\n</main>\n</html>\n"
    )
    policy = _POLICY if leads_away else f"{_POLICY}; form-action 'self'"
    headers = {"cache-control": "no-store", "content-security-policy": policy, "referrer-policy": "same-origin"}
    return HTMLResponse(html, status, headers)


async def read_form(request: Request) -> Form:
    if int(request.headers.get("content-length", FORM_BYTES + 1)) > FORM_BYTES:
        raise Refusal("FORM_TOO_LARGE", f"A form states its length, which is at most {FORM_BYTES} bytes.", status=413)
    return Form(parse_qsl((await request.body()).decode(errors="replace")))


def notice(role: str, text: str) -> str:
    return f'<p role="{role}">{escape(text)}</p>\n'
