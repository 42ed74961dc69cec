import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from tarsbench.cli.options import AllowTimeGap, OneSeed, only_one, prints_to_stderr


def train(
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to save the model.")],
    config: Annotated[
        Path | None, typer.Argument(metavar="[CONFIG]", help="A YAML file, as for `run`.")
    ] = None,
    datasets: Annotated[
        list[str] | None, typer.Option("--dataset", help="A name from `data list`, or a file.")
    ] = None,
    models: Annotated[
        list[str] | None, typer.Option("--model", help="A name from `models`, or file.py:Class.")
    ] = None,
    seeds: OneSeed = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Such as k_core=5 or nhm.order=2.")
    ] = None,
    tuned: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Take the parameters, and the best model, from this run's folder."),
    ] = None,
    protocols: Annotated[
        list[str] | None, typer.Option("--protocol", help="Which of the tuned run's protocols decides.")
    ] = None,
    allow_time_gap: AllowTimeGap = False,
) -> None:
    """Fit a model on all of a dataset, and save it.

    A flag picks one of the config's entries by its label, or replaces them.
    """
    from tarsbench.config.set_flag import parse_assignments
    from tarsbench.serving.file import check_target
    from tarsbench.serving.recipe import find_recipe
    from tarsbench.serving.training import follow, tuned_run

    settings = parse_assignments(assignments or [])
    flags: dict[str, Any] = {"dataset": datasets, "model": models, "seed": seeds}
    settings |= {f"{flag}s": [only_one(values, f"--{flag}")] for flag, values in flags.items() if values}
    protocol = only_one(protocols, "--protocol") if protocols else None
    with prints_to_stderr():
        recipe = find_recipe(config, settings, tuned_run(tuned, protocol))
        check_target(out)  # before the work
        out.parent.mkdir(parents=True, exist_ok=True)
        follow(recipe, will_save=True, allow_time_gap=allow_time_gap).save(out)
    print(f"Saved {out}.", file=sys.stderr)
