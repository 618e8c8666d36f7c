"""Refreshing an authorization that the control API made."""

from typing import Any

from alticheck.outcomes import Blocked, NoFixture
from alticheck.resources.session import Session


def refreshed(session: Session, grant: dict[str, Any]) -> str | None:
    """The new access token, or None if the server declines the refresh."""
    if not grant.get("refreshToken"):
        raise NoFixture("it needs a refresh token", remedy="let the control `connections` give a `refreshToken`")
    if not grant.get("tokenUrl"):
        return str(
            session.control.request("refresh", "POST", "/refresh", {"refreshToken": grant["refreshToken"]})["token"]
        )
    import urllib3

    form = {
        "grant_type": "refresh_token",
        "refresh_token": grant["refreshToken"],
        "client_id": grant.get("clientId", ""),
    }
    with urllib3.PoolManager(
        ca_certs=session.plan.settings.ca_file, retries=False, timeout=session.plan.timeout
    ) as http:
        try:
            answer = http.request_encode_body("POST", grant["tokenUrl"], form, encode_multipart=False)
            body = answer.json()
        except (urllib3.exceptions.HTTPError, ValueError) as error:
            raise Blocked(f"the token endpoint gave no usable answer: {type(error).__name__}") from error
    if answer.status == 200:
        return str(body["access_token"])
    if body.get("error") == "invalid_grant":
        return None
    raise Blocked(f"the token endpoint answered HTTP {answer.status}")
