"""The `alticheck` command. A subcommand's module is imported only when it runs."""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar

import click

from alticheck import __version__
from alticheck.errors import NoVerdict
from alticheck.redaction import SECRETS, in_arguments
from alticheck_reports.errors import BadFile

F = TypeVar("F", bound=Callable[..., object])

COMMANDS = {
    "check": "Judge a server: the simulator, a URL or a stdio command.",
    "serve": "Run the simulator on loopback or stdio.",
    "client": "Put a client through the contract's hard cases.",
    "judge": "Judge a client from a recorded journal.",
    "diff": "Compare two reports.",
    "report": "Merge and render reports.",
    "init": "Write settings for an endpoint.",
    "login": "Sign in to an endpoint with OAuth.",
    "list": "List tools, clauses or checks.",
    "cleanup": "Remove what a killed run left behind.",
}


def all_of(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def apply(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return apply


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{__name__}.{cmd_name}").command if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="alticheck")
def group() -> None:
    """Conformance harness and simulator for the Altifigence Cloud MCP contract."""


def main() -> None:
    """Run a subcommand, which returns its exit code."""
    try:
        sys.exit(group(prog_name="alticheck", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
    except click.ClickException as error:
        SECRETS.add_all(in_arguments(sys.argv[1:]))  # the message may quote a word of a command that was left unquoted
        _complain(error.format_message())
    except (NoVerdict, BadFile) as error:
        _complain(str(error))
    except click.Abort:
        _complain("interrupted")
    sys.exit(2)


def _complain(message: str) -> None:
    line = "".join(each if each.isprintable() else " " for each in SECRETS.redact(message))
    click.echo(f"alticheck: {line}", err=True)
    import_module(f"{__name__}.stale").replace_reports(sys.argv[1:], line)
