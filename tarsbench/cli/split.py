import logging
import sys
from pathlib import Path
from typing import Annotated

import typer

from tarsbench.cli.options import OneDataset, OneSeed, only_one
from tarsbench.core.errors import ConfigError

log = logging.getLogger(__name__)
NOT_OF_A_SPLIT = {"models", "metrics", "published", "threads", "search", "tables", "liked", "seen", "refits"}


def split(
    datasets: OneDataset,
    protocols: Annotated[list[str], typer.Option("--protocol", help="As in `run`.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the files.")],
    seeds: OneSeed = None,
    assignments: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Such as folds=10 or k_core=5.")
    ] = None,
) -> None:
    """Write a protocol's training, validation and test rows as CSV files."""
    from tarsbench.config.set_flag import parse_assignments
    from tarsbench.data.dataset import load
    from tarsbench.experiment.api import prepare
    from tarsbench.experiment.export import export_split

    settings = parse_assignments(assignments or [])
    if unused := settings.keys() & NOT_OF_A_SPLIT:
        raise ConfigError(f"--set {min(unused)}: is a setting of `run`, and does not change the split")
    settings["datasets"] = only_one(datasets, "--dataset")
    settings["protocols"] = only_one(protocols, "--protocol")
    settings["seeds"] = only_one(seeds or [0], "--seed")
    config = prepare(None, settings | {"models": "popular"}).config  # a config needs some model
    dataset = load(config.datasets[0])
    log.info("%s: %s", dataset.name, dataset.account)
    folders = export_split(dataset, config, out)
    where = f"{folders[0]} to {folders[-1]}" if len(folders) > 1 else out
    print(f"Wrote train.csv, validation.csv and test.csv to {where}.", file=sys.stderr)
