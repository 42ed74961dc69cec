"""What several commands share."""

import sys
from contextlib import AbstractContextManager, redirect_stdout
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from tarsbench.core.errors import ConfigError

T = TypeVar("T")

Assignments = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A setting, such as time_unit=ms.")
]
# They are lists so that `only_one` can refuse a second.
OneDataset = Annotated[list[str], typer.Option("--dataset", help="A name from `data list`, or a file.")]
OneSeed = Annotated[list[int] | None, typer.Option("--seed", min=0, help="0 by default.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
SavedModel = Annotated[Path, typer.Argument(metavar="FILE", help="A model saved by `train`.")]
AllowTimeGap = Annotated[
    bool, typer.Option("--allow-time-gap", help="Accept rows whose time is far beyond the rest of the data.")
]
OwnModel = Annotated[
    str | None, typer.Option("--model", help="The code of a model of your own, as file.py:Class.")
]


def dataset_settings(assignments: list[str] | None) -> dict[str, Any]:
    from tarsbench.config import set_flag as parsing

    return parsing.dataset_settings(parsing.parse_assignments(assignments or []))


def only_one(values: list[T], flag: str) -> T:
    """The parser would take the last of several without a word."""
    if len(values) > 1:
        raise ConfigError(f"{flag} is given {len(values)} times, and this command takes one")
    return values[0]


def prints_to_stderr() -> AbstractContextManager[Any]:
    """For any work that runs a user's model, since what that prints is no result."""
    return redirect_stdout(sys.stderr)
