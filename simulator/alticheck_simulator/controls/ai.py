"""Controls over personal AI."""

from typing import Annotated

from msgspec import UNSET, Meta, UnsetType

from alticheck_contract import limits
from alticheck_simulator.backends.ai_keys import KEY_CHARACTERS, SETUP_PATH, Keys, submit_form
from alticheck_simulator.backends.ai_provider import ProviderAccount
from alticheck_simulator.cloud import Cloud
from alticheck_simulator.controls.routing import Body, control
from alticheck_simulator.state.refusals import Refusal
from alticheck_simulator.state.world import find
from alticheck_simulator.topics.ai import POLICY_REFUSALS, AiAccount, AiPolicy

Tokens = Annotated[int, Meta(ge=1, le=10**9)]
Key = Annotated[str, Meta(min_length=1, max_length=KEY_CHARACTERS)]


class AiChanges(Body):
    entitled: bool | UnsetType = UNSET
    keys: dict[str, Key] | UnsetType = UNSET
    output_limit: Tokens | UnsetType = UNSET
    language: Annotated[str, Meta(pattern=r"^[^\x00-\x1f]+$", max_length=64)] | UnsetType = UNSET
    instructions: str | UnsetType | None = UNSET
    web_search: bool | UnsetType = UNSET
    reply_bytes: Annotated[int, Meta(ge=0, le=16 * limits.MIB)] | UnsetType | None = UNSET
    refuse_with: str | UnsetType | None = UNSET


class ProviderRequest(Body):
    output_limit: int
    language: str
    instructions: str | None
    web_search: bool


class ProviderUse(Body):
    provider_calls: int
    billed_tokens: int
    last_request: ProviderRequest | None


class OutputCap(Body):
    output_limit: Tokens | None


class KeyForm(Body):
    setup_url: str
    key: str
    user_id: str | None


class FormOutcome(Body):
    accepted: bool


@control("ai", "PUT /users/{id}/ai")
def set_ai_account(cloud: Cloud, user_id: str, body: AiChanges) -> None:
    user = find(cloud.world.users, user_id, "user")
    if isinstance(body.refuse_with, str):
        find(POLICY_REFUSALS, body.refuse_with, "AI policy code")
    if body.keys is not UNSET:
        _replace_keys(user.state(Keys), body.keys)
    if body.reply_bytes is not UNSET:
        user.state(ProviderAccount).reply_bytes = body.reply_bytes
    for name in ("entitled", "output_limit", "language", "instructions", "web_search", "refuse_with"):
        if (value := getattr(body, name)) is not UNSET:
            setattr(user.state(AiAccount), name, value)


def _replace_keys(keys: Keys, wanted: dict[str, str]) -> None:
    for provider in wanted:
        find(keys.slots, provider, "AI provider")
    for provider, slot in keys.slots.items():
        if provider not in wanted:
            slot.key = None
        elif slot.key != wanted[provider]:
            slot.save(wanted[provider])


@control("ai", "GET /users/{id}/ai")
def get_provider_use(cloud: Cloud, user_id: str) -> ProviderUse:
    account = find(cloud.world.users, user_id, "user").state(ProviderAccount)
    last = account.last_request
    seen = (
        None if last is None else ProviderRequest(last.output_limit, last.language, last.instructions, last.web_search)
    )
    return ProviderUse(account.calls, account.billed_tokens, seen)


@control("ai-policy", "PUT /organizations/{id}/ai-policy")
def set_ai_policy(cloud: Cloud, organization_id: str, body: OutputCap) -> None:
    find(cloud.world.organizations, organization_id, "organization").state(AiPolicy).output_limit = body.output_limit


@control("ai-form", "POST /ai-form")
def send_key_form(cloud: Cloud, body: KeyForm) -> FormOutcome:
    user = None if body.user_id is None else find(cloud.world.users, body.user_id, "user")
    try:
        submit_form(cloud, body.setup_url.partition(SETUP_PATH)[2], user, body.key)
    except Refusal:
        return FormOutcome(accepted=False)
    return FormOutcome(accepted=True)
