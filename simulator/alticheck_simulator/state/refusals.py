"""The ways a call or a control request ends without a result."""

from typing import Any

from alticheck_contract import codes, limits

Json = dict[str, Any]


class Refusal(Exception):
    """A refused call. With status 200 it is a tool error; with any other, an HTTP error."""

    def __init__(self, code: str, message: str = "", *, status: int = 200, **details: Any) -> None:
        super().__init__(f"{code}: {message}" if message else code)
        self.code = code
        self.message = message
        self.status = status
        self.details = details

    def describe(self) -> Json:
        return {"code": self.code, **({"message": self.message} if self.message else {}), **self.details}


class Billed(Refusal):
    """A refusal that comes after the cost, so the call counts as applied."""


class Dropped(Exception):
    """The connection was cut with no reply."""


class ControlError(Exception):
    """A control request that cannot be carried out."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


UNKNOWN_TOOL = "UNKNOWN_TOOL"


def invalid(message: str) -> Refusal:
    return Refusal("INVALID_ARGUMENTS", message)


def unauthenticated() -> Refusal:
    return Refusal("invalid_token", "The bearer token is missing, unknown or expired.", status=401)


def rate_limited() -> Refusal:
    wait = limits.RATE_LIMIT_WAIT_SECONDS
    return Refusal(codes.RATE_LIMITED, f"Too many requests. Wait {wait} seconds.", retryAfterSeconds=wait)


def storage_full(*, advice: bool) -> Refusal:
    if not advice:
        return Refusal(codes.STORAGE_LIMIT[0])
    return Refusal(
        codes.STORAGE_LIMIT[0],
        reason="The organization has used all the storage of its plan.",
        advice="Delete files or projects that you no longer need to free space.",
        planUrl="https://cloud.example/settings/plan",
    )
