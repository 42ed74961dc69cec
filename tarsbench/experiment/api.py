"""The Python form of `tarsbench run`."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from tarsbench.config.overrides import build_config
from tarsbench.core.errors import ConfigError
from tarsbench.experiment.runner import Experiment
from tarsbench.report.frames import FRAMES, results_frame
from tarsbench.report.results import Results


def prepare(config: str | Path | Mapping[str, Any] | None, settings: Mapping[str, Any]) -> Experiment:
    """Check a config with `settings` applied. The experiment is named after its file."""
    if isinstance(config, str | Path):
        path = Path(config).expanduser()
        return Experiment(path.stem, build_config(path, settings), path)
    return Experiment("run", build_config(config, settings))


def run(
    config: str | Path | Mapping[str, Any] | None = None,
    *,
    out: str | Path | None = None,
    predictions: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Run an experiment, and return the rows of results.csv.

    Args:
        config: The path of a YAML file, or a dict with the same keys.
        out: The folder for the tables, the report and the finished cells. Without it, no file is kept.
        predictions: Whether to keep every answer: in predictions.csv and ranks.csv or, with no `out`, in
            the result's attributes `predictions` and `ranks`.
        jobs: The number of worker processes: by default one for each core, and 0 for none.
        scheduler: The address of a Dask scheduler to work on.
        **settings: A config's keys, such as `datasets`, `protocols`, `models`, `seeds` and `search`, or any
            key of `--set`. A dataset may be a DataFrame, and a model a class.

    Returns:
        A row for each cell, with its `status` and a column for each metric. A cell that fails raises nothing.
        Each other CSV file of a run is an attribute of this DataFrame, such as `summary`, which has the
        intervals, and `comparisons`. A copy or a slice of it has none.

    Raises:
        TarsbenchError: If a setting or a file is wrong. That is checked before any model runs.

    >>> run(datasets="demo", models="mean", protocols=["cl", "too"], jobs=0).scored.tolist()
    [2000, 9540]
    """
    if jobs is not None and jobs < 0:
        raise ConfigError("jobs must be 0 or more; None uses all cores")
    experiment = prepare(config, settings)
    if out is not None:
        return _with_other_frames(experiment.run(Path(out).expanduser(), predictions, jobs, scheduler))
    with tempfile.TemporaryDirectory() as scratch:
        return _with_other_frames(experiment.run(Path(scratch), predictions, jobs, scheduler, write=False))


def _with_other_frames(results: Results) -> pd.DataFrame:
    frame = results_frame(results)
    others = {file: make(results) for file, make in FRAMES.items() if make is not results_frame}
    # Not `attrs`, which pandas copies at every step, compares in `concat` and writes to Parquet.
    vars(frame).update({Path(file).stem: other for file, other in (others | results.long_tables).items()})
    return frame
