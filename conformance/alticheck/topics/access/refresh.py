"""Refreshing an authorization that the control API made."""

from typing import Any

import msgspec

from alticheck.outcomes import Blocked, NoFixture
from alticheck.plan import Plan
from alticheck.resources.session import Session
from alticheck.settings import secret
from alticheck.targets.base import ConnectFailed
from alticheck.targets.endpoint import Address, tls_context


def refreshed(session: Session, grant: dict[str, Any]) -> str | None:
    """The new access token, or None if the server declines the refresh."""
    if not grant.get("refreshToken"):
        raise NoFixture("it needs a refresh token", remedy="let the control `connections` give a `refreshToken`")
    if not grant.get("tokenUrl"):
        body = {"refreshToken": grant["refreshToken"]}
        return str(session.control.request("refresh", "POST", "/refresh", body)["token"])
    status, answer = request_refresh(session.plan, grant)
    if status == 200 and "access_token" in answer:
        return str(answer["access_token"])
    if answer.get("error") == "invalid_grant":
        return None
    raise Blocked(f"the token endpoint answered HTTP {status} with no token")


def request_refresh(plan: Plan, grant: dict[str, Any]) -> tuple[int, dict[str, object]]:
    """The token endpoint's status and JSON object."""
    import httpx2  # slow to import, and rarely needed

    settings, headers = plan.settings, {}
    form = {
        "grant_type": "refresh_token",
        "refresh_token": grant["refreshToken"],
        "client_id": grant.get("clientId", ""),
    }
    try:
        endpoint = Address.parse(grant["tokenUrl"], "token URL")
        if settings.url:
            server = Address.parse(settings.url)
            form["resource"] = server.label  # RFC 8707
            if endpoint.origin == server.origin:  # configured headers may be credentials
                headers = {name: secret(variable) for name, variable in settings.headers.items()}
        tls = tls_context(settings.ca_file)
        with httpx2.Client(verify=tls, timeout=plan.timeout, trust_env=not endpoint.is_loopback) as http:
            answer = http.post(grant["tokenUrl"], data=form, headers=headers)
        return answer.status_code, msgspec.json.decode(answer.content, type=dict[str, object])
    except (ConnectFailed, httpx2.HTTPError, httpx2.InvalidURL, msgspec.DecodeError, ValueError) as error:
        raise Blocked(f"the token endpoint gave no usable answer: {type(error).__name__}") from error
