"""A dataset's form: how it was read, so that a saved model reads later files in the same way."""

from typing import Any

import numpy as np

from tarsbench.core.units import SECOND
from tarsbench.data.io.columns import ROLES, TIME_OF_DAY
from tarsbench.data.io.raw import Facts, lacks_header
from tarsbench.data.io.times import SMALLEST_TIMESTAMP, UNITS_BY_SIZE
from tarsbench.data.spec import Columns, Reading

# These settings say what values mean and which rows count, so they hold for any later file.
ALWAYS_APPLIED = {
    "decimal",
    "trim_ids",
    "time_unit",
    "day_first",
    "time_zone",
    "unrated",
    "incomplete",
    "start",
}
# These, like the columns, are used only where they fit it.
APPLIED_IF_FITTING = {"delimiter", "encoding", "date_format"}


def form_of(reading: Reading, facts: Facts, time: np.ndarray | None) -> Reading:
    """The settings stated in `reading`, and what was inferred and may not show in a shorter file."""
    settings = {key: getattr(reading, key) for key in ALWAYS_APPLIED | APPLIED_IF_FITTING}
    settings["day_first"] = facts.get("day_first", reading.day_first)
    settings["time_unit"] = _unit_to_keep(facts.get("time_unit"), time)
    roles = [role for role in facts.get("columns", {}) if role in ROLES]
    if not lacks_header(facts) and roles != [role for role in ROLES if role in roles]:
        settings["header"] = True  # a later file needs one too, as the usual order would be a bad guess
    return Reading(**settings, columns=_columns_read(reading, facts))


def reading_like(form: Reading, settings: dict[str, Any]) -> Reading:
    """How to read a later file. `settings` come before `form`."""
    reading = Reading.parse(form.model_dump(include=ALWAYS_APPLIED) | settings)
    if form.columns.rating == "none":
        reading = reading.model_copy(
            update={"columns": reading.columns.model_copy(update={"rating": "none"})}
        )
    reading._earlier = form
    return reading


def _unit_to_keep(unit: str | None, time: np.ndarray | None) -> str | None:
    """None where the size of a time tells its unit, so that a later file may have another."""
    if unit in UNITS_BY_SIZE and time is not None and time.min() >= SMALLEST_TIMESTAMP * SECOND:
        return None
    return unit


def _columns_read(reading: Reading, facts: Facts) -> Columns:
    columns: dict[str, Any] = {}
    for role, name in facts.get("columns", {}).items():
        if role in (*ROLES, TIME_OF_DAY):
            columns[role] = int(name) if lacks_header(facts) else name
    if "unused_numbers" in facts:
        columns["rating"] = "none"
    if reading.columns.time == "none":
        columns["time"] = "none"
    elif reading.columns.time or reading.columns.time_of_day:
        columns.setdefault(TIME_OF_DAY, "none")
    return Columns(**columns)
