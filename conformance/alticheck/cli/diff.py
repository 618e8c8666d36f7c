"""`alticheck diff`."""

from pathlib import Path

import click

from alticheck.errors import NoVerdict
from alticheck_reports import diff, diff_text, files
from alticheck_reports.errors import BadFile
from alticheck_reports.pages import diff as diff_page


@click.command("diff")
@click.argument("old", type=click.Path(path_type=Path))
@click.argument("new", type=click.Path(path_type=Path))
@click.option(
    "--format",
    "form",
    type=click.Choice(["terminal", "markdown", "html"]),
    default="terminal",
    show_default=True,
    help="What to print.",
)
@click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="Also write diff.md and diff.html there.")
def command(old: Path, new: Path, form: str, out: Path | None) -> int:
    """Compare two reports, each given as its report.json or the folder that holds it.

    Exits 1 on a new failure, lost coverage, a tool that went or a breaking change, and 2 if they are not comparable.
    """
    renderers = {"markdown": diff_text.markdown, "html": diff_page.render}
    try:
        result = diff.compare(files.read(old), files.read(new))
        if out:
            files.write_diff(result, out)
    except BadFile as error:
        raise NoVerdict(str(error)) from None
    if form in renderers:
        click.echo(renderers[form](result).encode(), nl=False)
    else:
        diff_text.show(result)
    return result.exit_code
