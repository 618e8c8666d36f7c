"""`alticheck login`."""

from pathlib import Path

import click

from alticheck.cli.options import plan_from
from alticheck.errors import NoVerdict
from alticheck.targets.base import ConnectFailed
from alticheck.targets.oauth import default_store, sign_in


@click.command()
@click.option("--url", help="The server's Streamable HTTP endpoint.")
@click.option("--config", type=click.Path(path_type=Path), help="Settings.  [default: alticheck.toml, if present]")
def command(url: str | None, config: Path | None) -> int:
    """Sign in with OAuth in a browser. Later runs without ALTICHECK_TOKEN use the sign-in, and refresh it."""
    settings = plan_from(url=url, config=config).settings
    if settings.url is None:
        raise NoVerdict("name the server to sign in to, with --url")
    try:
        sign_in(settings.url, store=default_store(), ca_file=settings.ca_file)
    except ConnectFailed as error:
        raise NoVerdict(str(error)) from error
    click.echo(f"Signed in. The tokens are under {default_store()}.")
    return 0
