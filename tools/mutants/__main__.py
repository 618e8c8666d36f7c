"""The command."""

import sys
from collections import Counter
from pathlib import Path
from typing import Literal, get_args

import click
import msgspec
from tools.defect_matrix.forking import each_forked
from tools.mutants import making, scope, survivors
from tools.mutants.running import Outcome, Trial, Verdict, outcome_of

from alticheck.errors import NoVerdict


class Saved(msgspec.Struct):
    format: Literal[1]
    seed: int
    population: int
    mutants: list[Outcome]


@click.command()
@click.option("--sample", "size", type=click.IntRange(1), default=300, show_default=True)
@click.option("--seed", type=int, default=0, show_default=True, help="Chooses the sample.")
@click.option("--jobs", "-j", type=click.IntRange(1), default=1, show_default=True)
@click.option("--json", "json_file", type=click.Path(dir_okay=False, path_type=Path), help="Save every outcome here.")
@click.option("--only", is_flag=True, help="Run the mutants that IDS name, in place of a sample.")
@click.option(
    "--from-survivors",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Run the survivors in this --json file that survivors.toml does not explain.",
)
@click.option("--whole", is_flag=True, help="Run every check on a reached mutant, not only those that reach it.")
@click.argument("ids", nargs=-1)
def main(
    size: int,
    seed: int,
    jobs: int,
    json_file: Path | None,
    only: bool,
    from_survivors: Path | None,
    whole: bool,
    ids: tuple[str, ...],
) -> None:
    """Run the suite against mutants of the simulator's tools, and exit 1 unless survivors.toml explains each survivor.

    The mutants are mutmut's. Left out are the prose of errors, docstrings, annotations, output schemas and seed data.
    """
    if only != bool(ids):
        raise click.UsageError("give --only together with the ids of mutants")
    try:
        kinds = survivors.explained()
    except (msgspec.DecodeError, UnicodeError) as error:
        raise click.ClickException(f"{survivors.PATH}: {error}") from None
    named = [*ids, *(each for each in _survivors_in(from_survivors) if each not in kinds)]
    if only or from_survivors:
        population = mutants = _named(named)
    else:
        population = making.population(scope.modules())
        mutants = making.sample(population, size, seed)
    trial, saved = Trial(whole), Saved(1, seed, len(population), [])
    try:
        trial.run_clean(mutants)
    except NoVerdict as error:
        raise click.ClickException(str(error)) from None
    for mutant, answer in each_forked(trial.run_mutant, mutants, jobs):
        saved.mutants.append(outcome := answer or outcome_of(mutant, "timeout", "the run's process was ended"))
        detail = kinds.get(outcome.id, outcome.diff) if outcome.verdict == "survived" else outcome.evidence
        click.echo(f"{outcome.verdict:<10} {outcome.id}  {detail}")
        if json_file:  # as it goes, so that a run which is cut short keeps its outcomes
            json_file.write_bytes(msgspec.json.format(msgspec.json.encode(saved)))
    sys.exit(0 if _summarize(saved.mutants, kinds) else 1)


def _survivors_in(path: Path | None) -> list[str]:
    try:
        outcomes = msgspec.json.decode(path.read_bytes(), type=Saved).mutants if path else []
    except msgspec.DecodeError as error:
        raise click.ClickException(f"{path} is no --json file of format 1: {error}") from None
    return [each.id for each in outcomes if each.verdict == "survived"]


def _named(ids: list[str]) -> list[making.Mutant]:
    modules = {each.partition(":")[0] for each in ids}
    known = {
        each.id: each for each in making.population([name for name in scope.modules() if scope.label(name) in modules])
    }
    if unknown := [each for each in ids if each not in known]:
        raise click.UsageError(f"no mutant is named {', '.join(unknown)}; an id ends when its source changes")
    return [known[each] for each in dict.fromkeys(ids)]


def _summarize(outcomes: list[Outcome], kinds: dict[str, str]) -> bool:
    """Whether every survivor is explained."""
    verdicts = Counter(each.verdict for each in outcomes)
    left = Counter(kinds.get(each.id, "unexplained") for each in outcomes if each.verdict == "survived")
    click.echo(f"\n{len(outcomes)} mutants: " + ", ".join(f"{verdicts[each]} {each}" for each in get_args(Verdict)))
    if outcomes:
        click.echo(f"Raw rate: {1 - left.total() / len(outcomes):.1%} did not survive")
    click.echo("Survivors: " + ", ".join(f"{left[each]} {each}" for each in ("equivalent", "no-clause", "unexplained")))
    return not left["unexplained"]


if __name__ == "__main__":
    main(prog_name="python -m tools.mutants")
