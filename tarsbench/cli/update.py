from pathlib import Path
from typing import Annotated

import typer

from tarsbench.cli.options import (
    AllowTimeGap,
    Assignments,
    OwnModel,
    SavedModel,
    dataset_settings,
    prints_to_stderr,
)


def update(
    file: SavedModel,
    ratings: Annotated[Path, typer.Argument(metavar="RATINGS", help="A file of new ratings or events.")],
    assignments: Assignments = None,
    model: OwnModel = None,
    allow_time_gap: AllowTimeGap = False,
) -> None:
    """Let a saved online model learn new rows, and replace its file.

    Rows that it has learned are dropped, so a retry does no harm. A second update waits for the first.
    """
    from tarsbench.serving import saved_models

    with prints_to_stderr():
        settings = {"allow_time_gap": allow_time_gap} | dataset_settings(assignments)
        saved_models.update(file, ratings, model, **settings)
