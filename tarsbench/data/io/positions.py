"""Validate the default column positions of a table whose columns have no names."""

import numpy as np

from tarsbench.data.io.columns import ROLES, TIME_OF_DAY
from tarsbench.data.io.raw import RawColumns, lacks_header
from tarsbench.data.io.samples import are_dates, are_timestamps, sample_texts, to_numbers
from tarsbench.data.io.time_of_day import is_time_of_day
from tarsbench.data.io.times import SMALLEST_TIMESTAMP
from tarsbench.data.io.values import as_text
from tarsbench.data.spec import Reading

# The number of distinct integer users, with one row each, from which they are taken for row numbers.
MIN_ROWS_IN_SEQUENCE = 5
MIN_ROWS_IN_ANY_ORDER = 20
PLAUSIBLE_SECONDS = (SMALLEST_TIMESTAMP, np.inf)


def validate_positions(raw: RawColumns, reading: Reading, is_first_file: bool) -> None:
    """Reject the default positions if a column's values contradict its role.

    Args:
        raw: The columns of a table with no column names.
        reading: The settings. A position that they configure is not validated.
        is_first_file: False for a test file or an update, which may have one row for each user.

    Raises:
        DataError: The message gives the settings that read the table.
    """
    configured = reading.columns.model_dump(exclude_none=True)
    inferred = [role for role in ROLES if role in raw.names and role not in configured]
    if not inferred:
        return
    samples = {name: sample_texts(column) for name, column in raw.source_columns.items()}
    positions = {name: position for position, name in enumerate(samples, 1)}
    dates = [name for name, texts in samples.items() if are_dates(texts)]
    timestamps = [name for name, texts in samples.items() if are_timestamps(texts)]
    # The most likely time column comes first. Of several, the time is usually the last.
    times = [name for name in dates[::-1] + timestamps[::-1] if positions[name] not in configured.values()]

    if is_first_file and "user" in inferred and lacks_header(raw.facts) and _are_row_numbers(raw, samples):
        flags = _suggest_flags(raw, reading, times, skipped=raw.names["user"])
        advice = f"use {flags} if it does, or " if flags else "use "
        cause = "there is no header, and the first column may number the rows"
        raise raw.error(0, f"{cause}; {advice}--set columns.user=1 if it holds the users")

    time_name = raw.names.get("time")
    for role in inferred:
        name = raw.names[role]
        if role == "time":
            is_valid = name in times or _can_be_times(samples[name], reading, bool(times))
        elif role == "rating":
            is_valid = name not in dates and not are_timestamps(samples[name], PLAUSIBLE_SECONDS)
        else:  # ids of ten digits look like timestamps, so those need a time column that does not
            is_valid = name not in dates and (name not in times or time_name in [None, *dates, *timestamps])
        if is_valid:
            continue
        cause = f"column {positions[name]} holds values such as '{next(iter(samples[name]), '')}'"
        if role == "time" and not times:
            raise raw.error(
                0,
                f"there is no header, and {cause}, which do not look like times; use --set columns.time=none "
                f"to ignore it, or --set columns.time={positions[name]} if it is the time",
            )
        flags = _suggest_flags(raw, reading, times or [name])
        advice = f"use {flags}" if flags else "a user column and an item column are required"
        raise raw.error(
            0,
            f"there is no header, and {cause}, so it does not look like the {role}; {advice}, "
            f"or --set columns.{role}={positions[name]} if it is",
        )


def _can_be_times(texts: list[str], reading: Reading, has_alternative: bool) -> bool:
    """Whether values that are no recent timestamps can be times. Small numbers must increase row by row."""
    if reading.time_unit or reading.date_format:
        return True
    if has_alternative:
        return False
    numbers = to_numbers(texts)
    if np.isnan(numbers).any():  # the parser reports an invalid value below a valid one
        return are_dates(texts[:1]) or are_timestamps(texts[:1], PLAUSIBLE_SECONDS)
    is_counter = len(numbers) >= MIN_ROWS_IN_ANY_ORDER and bool((np.diff(numbers) > 0).all())
    return is_counter or are_timestamps(texts, PLAUSIBLE_SECONDS)


def _are_row_numbers(raw: RawColumns, samples: dict[str, list[str]]) -> bool:
    sample = samples[raw.names["user"]]
    if len(set(sample)) < len(sample) or not all(map(str.isdecimal, sample)):
        return False
    ids = as_text(raw, "user").unique().to_pylist()
    if len(ids) < len(raw) or not all(map(str.isdecimal, ids)):
        return False
    in_sequence = (np.diff(np.array(ids, float)) == 1).all()
    return len(ids) >= (MIN_ROWS_IN_SEQUENCE if in_sequence else MIN_ROWS_IN_ANY_ORDER)


def _suggest_flags(raw: RawColumns, reading: Reading, times: list[str], skipped: str | None = None) -> str:
    """Build the flags that read `times[0]` as the time and the other columns in their usual order.

    The result is empty if no column is left for the user or the item.
    """
    positions = {name: position for position, name in enumerate(raw.source_columns, 1)}
    configured = reading.columns.model_dump(exclude_none=True)
    suggested: dict[str, int | str] = {"time": "none"}
    if times := [name for name in times if name != skipped]:
        suggested["time"] = positions[times[0]]
        for name, column in raw.source_columns.items():
            if is_time_of_day(column):
                suggested[TIME_OF_DAY] = positions[name]
    taken = [*suggested.values(), *configured.values()]
    first = min(positions[name] for name in raw.names.values())  # after pandas' index column
    free = [
        index
        for name, index in positions.items()
        if index >= first and index not in taken and name != skipped
    ]
    for role in ("user", "item", "rating"):
        if role not in configured:
            suggested[role] = free.pop(0) if free else "none"
    if "none" in (suggested.get("user"), suggested.get("item")):
        return ""
    roles = [role for role in (*ROLES, TIME_OF_DAY) if role in suggested and role not in configured]
    flags = " ".join(f"--set columns.{role}={suggested[role]}" for role in roles)
    has_rating = isinstance(suggested.get("rating"), int)
    return f"{flags} (columns.rating=none if there are no ratings)" if has_rating else flags
