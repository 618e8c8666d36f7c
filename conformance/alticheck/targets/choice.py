"""The target and the credentials that a plan names. Each kind of target is imported only if it is used."""

import os

from alticheck import redaction
from alticheck.plan import Plan
from alticheck.redaction import SECRETS
from alticheck.settings import secret
from alticheck.targets.base import Target, TokenSource

TOKEN_VARIABLE = "ALTICHECK_TOKEN"


def learn_secrets(plan: Plan) -> None:
    """From every place in which a user can put one, whether or not the run comes to use it."""
    settings = plan.settings
    named = [TOKEN_VARIABLE, settings.control.token_env, *settings.headers.values()]
    named += [each.token_env for each in settings.identities.values()]
    SECRETS.add_all(
        (os.environ.get(variable, "").strip() for variable in named),
        redaction.in_environment(os.environ),
        redaction.in_url(f"{settings.url} {settings.control.url}"),
        redaction.in_command(settings.stdio or ""),
        redaction.in_arguments([part.removeprefix("env:") for each in plan.gateways for part in each.split("//")]),
    )


def open_target(plan: Plan) -> Target:
    settings = plan.settings
    learn_secrets(plan)
    if settings.url is not None:
        from alticheck.targets.http import HttpTarget

        return HttpTarget(
            settings.url,
            timeout=plan.timeout,
            run_id=plan.run_id,
            revision=plan.revision,
            headers={name: secret(variable) for name, variable in settings.headers.items()},
            ca_file=settings.ca_file,
            control_url=settings.control.url,
            control_token=os.environ.get(settings.control.token_env, "").strip() or None,
        )
    if settings.stdio is not None:
        from alticheck.targets.stdio import StdioTarget

        return StdioTarget(settings.stdio, timeout=plan.timeout, run_id=plan.run_id, revision=plan.revision)
    from alticheck.targets.embedded import EmbeddedTarget

    return EmbeddedTarget(plan.seed, plan.simulator)


def credentials(plan: Plan) -> str | TokenSource | None:
    """The token in the environment, or else a saved OAuth sign-in."""
    token = None if plan.embedded else os.environ.get(TOKEN_VARIABLE, "").strip()
    if token or plan.settings.url is None:
        return token or None
    from alticheck.targets.oauth import default_store, saved_sign_in

    return saved_sign_in(plan.settings.url, store=default_store(), ca_file=plan.settings.ca_file, on_token=SECRETS.add)
