import sys
from pathlib import Path
from typing import Annotated

import typer

from tarsbench.cli.options import Assignments, OwnModel, SavedModel, dataset_settings, prints_to_stderr
from tarsbench.core.errors import printable


def predict(
    file: SavedModel,
    queries: Annotated[
        Path, typer.Argument(metavar="QUERIES_CSV", help="Columns: user, item and, optionally, time.")
    ],
    assignments: Assignments = None,
    model: OwnModel = None,
) -> None:
    """Predict ratings with a saved model, as CSV."""
    from tarsbench.report.spreadsheet import to_csv, unix_seconds
    from tarsbench.serving.saved_models import load

    with prints_to_stderr():
        frame = load(file, model).predict(queries, **dataset_settings(assignments))
    if frame["time"].notna().all():
        frame["time"] = unix_seconds(frame["time"].astype("int64").to_numpy())
    text = to_csv(frame)
    sys.stdout.buffer.write((printable(text) if sys.stdout.isatty() else text).encode())
