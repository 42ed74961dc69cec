"""Write a protocol's split as CSV files, for other programs."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tarsbench.config.schema import Config
from tarsbench.core.errors import ConfigError
from tarsbench.core.files import atomic
from tarsbench.core.interactions import Interactions, Ratings
from tarsbench.data.dataset import Dataset
from tarsbench.experiment.long_tables import event_columns
from tarsbench.report.spreadsheet import write_csv
from tarsbench.splits.base import Split
from tarsbench.splits.digest import compute_split_digest

COLUMNS = ["user", "item", "rating", "time"]


def export_split(dataset: Dataset, config: Config, out: Path) -> list[Path]:
    """Write the split of the config's one protocol and seed. Return the folder of each of its parts."""
    [protocol], [seed] = config.protocols, config.seeds
    split = config.create_split(protocol, dataset)
    if objection := split.objection(dataset.events, dataset.fixed_test):
        raise ConfigError(f"{dataset.name}: the protocol {protocol.name} {objection}")
    parts = split.parts()
    folders = [out / str(number) for number in range(1, len(parts) + 1)] if len(parts) > 1 else [out]

    def files() -> Iterator[tuple[Path, bytes]]:
        for folder, part in zip(folders, parts, strict=True):
            for name, content in _contents(dataset, part, seed):
                yield folder / name, content

    # Names such as train.csv may well be the user's own data.
    if out.exists() and any(out.rglob("*.csv")):
        for path, content in files():
            if path.exists() and path.read_bytes() != content:
                raise ConfigError(f"{path} exists with other rows; delete it, or choose another --out")
    for path, content in files():
        with atomic(path) as file:
            file.write(content)
    return folders


def _contents(dataset: Dataset, split: Split, seed: int) -> Iterator[tuple[str, bytes]]:
    plan = split.plan(dataset.events, seed, dataset.fixed_test)
    yield "train.csv", _as_csv(plan.events[: plan.score_from])
    if plan.score_from:
        validation = split.validation(plan)
        yield "validation.csv", _as_csv(validation.events[validation.score_from :])
    else:  # a stream that is scored from its start
        yield "validation.csv", _as_csv(plan.events[:0])
    is_scored = np.full(len(plan.events), False)
    is_scored[plan.scored] = True
    test = slice(plan.score_from, None)
    yield "test.csv", _as_csv(plan.events[test], scored=is_scored[test], split=compute_split_digest(plan))


def _as_csv(events: Interactions, **further: Any) -> bytes:
    columns = event_columns(events, np.arange(len(events)))
    columns["rating"] = events.value if isinstance(events, Ratings) else None
    names = [*COLUMNS, *further]
    file = io.BytesIO()
    write_csv(file, names, [{name: (columns | further)[name] for name in names}])
    return file.getvalue()
