import sys
from pathlib import Path
from typing import Annotated

import typer

from tarsbench.cli.options import prints_to_stderr
from tarsbench.core.errors import ConfigError


def run(
    configs: Annotated[list[Path] | None, typer.Argument(metavar="[CONFIG]...", help="YAML files.")] = None,
    dataset: Annotated[list[str] | None, typer.Option(help="A name from `data list`, or a file.")] = None,
    protocol: Annotated[
        list[str] | None,
        typer.Option(
            help="cl, to, too, loo, kfold or rolling. By default to; cl with no time or a fixed split."
        ),
    ] = None,
    model: Annotated[
        list[str] | None, typer.Option(help="A name from `models`, file.py:Class, or a file of predictions.")
    ] = None,
    seed: Annotated[list[int] | None, typer.Option(min=0, help="0 by default.")] = None,
    metric: Annotated[
        list[str] | None, typer.Option(help="Such as mae, ndcg@10 or file.py:Class. The first tunes.")
    ] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Such as cold=score or nhm.order=2."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The output folder; results/<config name> by default.")
    ] = None,
    predictions: Annotated[bool, typer.Option("--predictions", help="Also write every answer.")] = False,
    jobs: Annotated[
        int | None, typer.Option(min=0, help="Workers; all cores by default, 0 for none.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to work on.")
    ] = None,
) -> None:
    """Run experiments, and print their tables.

    A flag may be repeated, and replaces the config's list. The same command again does only what is missing.
    """
    from tarsbench.config.set_flag import parse_assignments
    from tarsbench.experiment.api import prepare
    from tarsbench.report.markup import as_plain
    from tarsbench.report.tables import make_tables

    lists = {"datasets": dataset, "protocols": protocol, "models": model, "seeds": seed, "metrics": metric}
    settings = parse_assignments(assignments or []) | {key: values for key, values in lists.items() if values}
    with prints_to_stderr():
        experiments = [prepare(path, settings) for path in configs] if configs else [prepare(None, settings)]
    if len({experiment.name for experiment in experiments}) < len(experiments):
        raise ConfigError("two configs have one name, and would share an output folder; run them apart")
    all_ok = True
    for experiment in experiments:
        folder = out if out and len(experiments) == 1 else (out or Path("results")) / experiment.name
        with prints_to_stderr():
            results = experiment.run(folder, predictions, jobs, scheduler)
        print(as_plain(make_tables(results)), flush=True)
        print(f"Wrote {folder / 'report.html'} and the tables beside it.", file=sys.stderr)
        all_ok &= results.all_ok
    raise typer.Exit(0 if all_ok else 1)
