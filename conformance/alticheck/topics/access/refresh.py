"""Refreshing an authorization that the control API made."""

from typing import Any

from alticheck.outcomes import Blocked, NoFixture
from alticheck.resources.session import Session
from alticheck.targets.endpoint import tls_context


def refreshed(session: Session, grant: dict[str, Any]) -> str | None:
    """The new access token, or None if the server declines the refresh."""
    if not grant.get("refreshToken"):
        raise NoFixture("it needs a refresh token", remedy="let the control `connections` give a `refreshToken`")
    if not grant.get("tokenUrl"):
        body = {"refreshToken": grant["refreshToken"]}
        return str(session.control.request("refresh", "POST", "/refresh", body)["token"])
    import httpx2  # slow to import, and rarely needed

    form = {
        "grant_type": "refresh_token",
        "refresh_token": grant["refreshToken"],
        "client_id": grant.get("clientId", ""),
    }
    tls = tls_context(session.plan.settings.ca_file)
    try:
        answer = httpx2.post(grant["tokenUrl"], data=form, verify=tls, timeout=session.plan.timeout, trust_env=False)
        body = answer.json()
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
        raise Blocked(f"the token endpoint gave no usable answer: {type(error).__name__}") from error
    if answer.status_code == 200:
        return str(body["access_token"])
    if body.get("error") == "invalid_grant":
        return None
    raise Blocked(f"the token endpoint answered HTTP {answer.status_code}")
