"""Write a run's outputs again from the results that one or more folders have stored."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from tarsbench.core.errors import ConfigError, DataError, closest, suggesting
from tarsbench.core.table_options import KEY, TableOptions, is_table_key
from tarsbench.experiment.folder import OutputFolder
from tarsbench.experiment.long_tables import LONG_TABLES, LongTables, Parts
from tarsbench.metrics.comparison import CellName
from tarsbench.report.caveats import find_caveats
from tarsbench.report.merge import merge
from tarsbench.report.results import Results
from tarsbench.report.run_folder import read_record, read_results
from tarsbench.report.spreadsheet import ROWS_AT_ONCE

log = logging.getLogger(__name__)


def redraw(folders: list[Path], out: Path, settings: Mapping[str, Any]) -> Results:
    """Merge the folders' results, and write them to `out`, which may be one of them."""
    _check_keys(settings)
    results = merge({str(folder): read_results(folder) for folder in folders})
    tables = results.tables.updated(settings)
    # Stored options may name a model that a flag left out of their run, so only the new ones are checked.
    TableOptions().updated(settings).check_names(results.models, [own.name for own in results.metrics.shown])
    config = results.description["config"] | {KEY: dict(tables)}
    results = replace(results, tables=tables, description=results.description | {"config": config})
    results.caveats = find_caveats(results)
    long_tables = _long_tables(folders)
    output = OutputFolder(out, inputs=[], predictions=bool(long_tables))
    with output.locked():
        output.write(results, long_tables)
    for caveat in results.caveats:
        log.warning("%s.", caveat)
    return results


def _check_keys(settings: Mapping[str, Any]) -> None:
    for key in settings:
        if not is_table_key(key):
            valid = {name: f"{KEY}.{name}" for name in TableOptions.model_fields}
            nearest = valid.get(closest(key.rpartition(".")[2], valid) or "")
            hint = suggesting("key", key, list(valid.values()), nearest)
            raise ConfigError(f"--set {key}: `report` only sets tables; {hint}")


def _long_tables(folders: list[Path]) -> LongTables:
    """The answers of the folders that kept theirs."""
    tables = {}
    for name, columns in LONG_TABLES.items():
        listed = [folder / name for folder in folders if name in read_record(folder)["files"]]
        if files := [file for file in listed if file.is_file()]:
            tables[name] = _parts(files, columns)
        if 0 < len(files) < len(folders):
            log.warning("%s has only the answers of %s.", name, ", ".join(str(file.parent) for file in files))
    return tables


def _parts(files: list[Path], columns: list[str]) -> Parts:
    """The files' rows as text. A cell's rows come from the first file that has any."""
    taken: set[tuple[str, ...]] = set()
    for file in files:
        earlier = list(taken)
        try:
            with pd.read_csv(
                file, usecols=columns, dtype=str, na_filter=False, chunksize=ROWS_AT_ONCE
            ) as chunks:
                for chunk in chunks:
                    cells = pd.MultiIndex.from_frame(chunk[list(CellName._fields)])
                    taken.update(cells.unique())
                    yield dict(chunk.loc[~cells.isin(earlier), columns])
        except ValueError as error:
            raise DataError(f"{file}: is not as a run wrote it ({error}); move it away") from None
