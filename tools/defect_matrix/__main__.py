"""The command."""

import sys
from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

import click
import msgspec
from tools.defect_matrix import sampling
from tools.defect_matrix.forking import each_forked
from tools.defect_matrix.judging import Outcome, stem, unjudged
from tools.defect_matrix.running import Matrix

from alticheck.errors import NoVerdict
from alticheck_simulator.defects import DEFECTS, FORMS, Defect

FORMAT = 1
FOREIGN_DIALECT = 1


@click.command()
@click.argument("globs", nargs=-1)
@click.option(
    "--part", default="1/1", metavar="I/N", help="Run every Nth defect. I wraps around, so a build number fits."
)
@click.option(
    "--quick", is_flag=True, help="Run only the blamed tool's checks, up to the first catch. It shows no misblame."
)
@click.option("--token-alone", is_flag=True, help="Run what a token can reveal, with no control API, in a dialect.")
@click.option(
    "--subsets",
    "mode",
    flag_value="subsets",
    help="Give each drawn defect a random subset of the controls and of the configured identities. "
    "It must be caught or untested for a named lack, and a run without it must pass.",
)
@click.option(
    "--pairs",
    "mode",
    flag_value="pairs",
    help="Record one drawn defect in a baseline, then add another. The gate and `diff` must give exit 1, "
    "unless the checks that would catch it are untested for a named lack, or are known to fail.",
)
@click.option(
    "--sample", type=click.IntRange(1), default=20, show_default=True, help="How many subsets or pairs --seed draws."
)
@click.option("--dialect", type=int, metavar="SEED", help=f"[default: none, or {FOREIGN_DIALECT} with --token-alone]")
@click.option("--seed", type=int, default=0, show_default=True)
@click.option("--jobs", "-j", type=click.IntRange(1), default=1, show_default=True)
@click.option("--json", "json_file", type=click.Path(dir_okay=False, path_type=Path), help="Save every outcome here.")
def main(
    globs: tuple[str, ...],
    part: str,
    quick: bool,
    token_alone: bool,
    mode: str | None,
    sample: int,
    dialect: int | None,
    seed: int,
    jobs: int,
    json_file: Path | None,
) -> None:
    """Run the suite against each planted defect, or those that GLOBS name, and exit 1 on a miss or a misblame.

    A glob with @ reaches every tool's form of a cross-cutting defect, as in 'nda/unguarded@*'. With --subsets
    or --pairs, the defects are drawn from those named, and --quick runs only the checks of their tools.
    """
    defects = [each for each in _named(globs) if each.token_alone or not token_alone]
    defects = _part(defects, part)
    if not defects:
        raise click.UsageError("no defect is left to run")
    matrix = Matrix(quick, token_alone, FOREIGN_DIALECT if token_alone and dialect is None else dialect, seed)
    outcomes = []
    try:
        answers = _sampled(matrix, defects, mode, sample, jobs) if mode else _each(matrix, defects, jobs)
        for defect, answer in answers:
            outcomes.append(outcome := answer or unjudged(defect, "the run's process died"))
            click.echo(_line(outcome))
    except NoVerdict as error:
        raise click.ClickException(str(error)) from None
    tripped = {stem(each) for outcome in outcomes for each in outcome.failed}
    untripped = None if quick or mode else sorted(set(map(stem, matrix.ran)) - tripped)
    _summarize(outcomes, sorted(matrix.unsound), None if globs or part != "1/1" else untripped)
    if json_file:
        how = {"mode": mode, "quick": quick, "tokenAlone": token_alone, "dialect": matrix.dialect, "seed": seed}
        found = {"defects": outcomes, "unsound": sorted(matrix.unsound), "untripped": untripped}
        json_file.write_bytes(msgspec.json.format(msgspec.json.encode({"format": FORMAT, **how, **found})))
    sys.exit(0 if all(each.good for each in outcomes) and not matrix.unsound else 1)


def _each(matrix: Matrix, defects: list[Defect], jobs: int) -> Iterator[tuple[Defect, Outcome | None]]:
    matrix.run_clean(defects)
    return each_forked(matrix.run_defect, defects, jobs)


def _sampled(
    matrix: Matrix, defects: list[Defect], mode: str, size: int, jobs: int
) -> Iterator[tuple[Defect, Outcome | None]]:
    embedded = [each for each in defects if each.transport == "embedded"]
    if len(embedded) < (2 if mode == "pairs" else 1):
        raise click.UsageError(f"too few of these defects run in this process to draw {mode} from")
    draw = sampling.pairs if mode == "pairs" else sampling.subsets
    trials: list[sampling.Pair | sampling.Subset] = [*draw(matrix, embedded, size)]
    return ((trial.defect, answer) for trial, answer in each_forked(lambda trial: trial.run(matrix), trials, jobs))


def _named(globs: tuple[str, ...]) -> list[Defect]:
    chosen: dict[str, Defect] = {}
    for glob in globs or ("*",):
        found = {name: each for name, each in (FORMS if "@" in glob else DEFECTS).items() if fnmatchcase(name, glob)}
        if not found:
            raise click.UsageError(f"no defect matches {glob!r}; `alticheck serve --list-defects` shows them")
        chosen |= found
    return list(chosen.values())


def _part(defects: list[Defect], part: str) -> list[Defect]:
    index, _, count = part.partition("/")
    if not (index.isdecimal() and count.isdecimal() and int(count)):
        raise click.BadParameter("give I/N, such as 2/8", param_hint="--part")
    return defects[(int(index) - 1) % int(count) :: int(count)]


def _line(outcome: Outcome) -> str:
    evidence = {"other-clause": outcome.failed, "blocked": outcome.blocked}.get(outcome.verdict, [])
    misblamed = f"also fails {', '.join(outcome.misblamed)}" if outcome.misblamed else ""
    parts = (f"{outcome.verdict:<12}", outcome.name, *evidence[:1], misblamed, outcome.problem)
    return "  ".join(filter(None, parts)) + (f"  ({outcome.conditions})" if outcome.conditions else "")


def _summarize(outcomes: list[Outcome], unsound: list[str], untripped: list[str] | None) -> None:
    verdicts = Counter(each.verdict for each in outcomes)
    caught = verdicts.pop("caught", 0)
    others = "".join(f", {count} {verdict}" for verdict, count in verdicts.items())
    misblamed = sum(bool(each.misblamed) for each in outcomes)
    click.echo(f"\n{caught} of {len(outcomes)} caught ({caught / len(outcomes):.1%}){others}, {misblamed} misblamed")
    if unsound:
        click.echo(f"Failed or blocked with no defect, and so not counted: {', '.join(unsound)}")
    if untripped is not None:
        click.echo("\n  ".join([f"{len(untripped)} checks were tripped by no defect", *untripped]))


if __name__ == "__main__":
    main(prog_name="python -m tools.defect_matrix")
