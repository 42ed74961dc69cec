"""Select the column, or the pair of columns, with the finest time of each event, and parse it."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tarsbench.core.errors import DataError
from tarsbench.core.units import DAY, HOUR
from tarsbench.data.io.columns import (
    TIME_OF_DAY,
    best_matches,
    format_column_flag,
    get_time_stem,
    is_unnamed,
    plain_name,
    quoted_names,
)
from tarsbench.data.io.dates import fits_format
from tarsbench.data.io.missing import describe_missing, find_empty, find_missing
from tarsbench.data.io.raw import RawColumns
from tarsbench.data.io.samples import (
    MIN_MATCHING_FRACTION,
    are_dates,
    are_timestamps,
    matches_pattern,
    sample_texts,
    take_sample,
)
from tarsbench.data.io.time_of_day import is_time_of_day, parse_times_of_day
from tarsbench.data.io.times import parse_times
from tarsbench.data.io.values import as_text, first_where
from tarsbench.data.spec import Reading

MAX_UTC_OFFSET = 14 * HOUR
_DATE_NAME = re.compile(r"(?<!up)(?<!candi)date$|(datum|timestamp|month)$")
_ID_NAME = re.compile(r"(ids?|no|number|code|key|phone|isbn|sku)$")
_DATE_KEY_NAME = re.compile(r"date|day|key$")  # a data warehouse's key of the form 20210314
_DATE_FIELD_NAMES = {"year", "month", "day"}


def read_event_times(raw: RawColumns, reading: Reading, ids: dict[str, np.ndarray]) -> np.ndarray | None:
    """Parse each row's time. The selected columns are recorded in `raw.names`.

    Args:
        raw: The columns. Its "time" is the one that is configured, or else the best match by name.
        reading: The settings.
        ids: Each row's user index and item index, by role.

    Returns:
        Nanoseconds since 1970 in UTC, of shape (rows,), or None if there is no time column.

    Raises:
        DataError: Several columns could be the time, or a value cannot be parsed.
    """
    if "none" in (reading.columns.time, reading.earlier.columns.time) and "time" not in raw.columns:
        return None
    if TIME_OF_DAY not in raw.columns:
        names = [
            name
            for name in raw.source_columns
            if name not in raw.names.values() or name == raw.names.get("time")
        ]
        times_of_day = [name for name in names if _holds_times_of_day(raw, name)]
        if not _is_time_configured(raw, reading):
            _select_time(
                raw, reading, ids, [name for name in names if name not in times_of_day], times_of_day
            )
        elif ignored := [name for name in times_of_day if _is_paired(raw.names["time"], name)]:
            raw.facts["unused_times_of_day"] = ignored
    if TIME_OF_DAY in raw.columns:
        return _join_time_of_day(raw, reading)
    return parse_times(raw, reading) if "time" in raw.columns else None


def _is_time_configured(raw: RawColumns, reading: Reading) -> bool:
    """Whether the settings name the time column, or a saved model's training file had the same one.

    A saved model may not record the `time` that was read beside its `date`, so that pair is selected again.
    """
    earlier = reading.earlier.columns
    name = raw.names.get("time")
    if reading.columns.time or name != str(earlier.time):
        return bool(reading.columns.time)
    return earlier.time_of_day == "none" or plain_name(name) not in ("date", "time")


def _select_time(
    raw: RawColumns, reading: Reading, ids: dict[str, np.ndarray], names: list[str], times_of_day: list[str]
) -> None:
    """Select the time among the columns `names`, by name or else by value, and any time of day."""
    earlier = reading.earlier.columns
    is_preselected = is_unnamed(list(raw.source_columns)) or raw.names.get("time") == earlier.time
    if is_preselected and raw.names.get("time") in names:
        candidates = [raw.names["time"]]
    else:
        candidates = [names[index] for index in best_matches("time", names)]
    is_found_by_value = not candidates
    is_trained_without_time = earlier.user is not None and earlier.time is None
    if is_found_by_value and not is_trained_without_time:
        if _DATE_FIELD_NAMES.issubset(map(plain_name, names)):
            raise DataError(
                f"{raw.origin.source}: the date is split into the columns year, month and day; join them "
                f"into one column 'date', or use {format_column_flag('time', 'none')} to ignore them"
            )
        candidates = [name for name in names if _may_hold_times(raw, name)]
    if not candidates:
        return

    # Start from a column of dates, which a finer candidate may replace.
    first = max(candidates, key=lambda name: _are_plain_dates(sample_texts(raw.source_columns[name])))
    raw.select_column("time", first)
    if reading.columns.time_of_day != "none":
        _refine_time(raw, reading, [name for name in names if name != first], times_of_day, is_found_by_value)
    if set(candidates) - {first, raw.names["time"]}:
        raise _build_ambiguity_error(raw, candidates)
    if is_found_by_value and (earlier.time or not _is_event_time(raw, ids)):
        roles = [role for role in ("time", TIME_OF_DAY) if role in raw.names]
        flags = " ".join(format_column_flag(role, raw.names[role]) for role in roles)
        raise DataError(
            f"{raw.origin.source}: the column '{raw.names['time']}' may hold the time of each event; "
            f"use {flags} if it does, or {format_column_flag('time', 'none')} if not"
        )


def _build_ambiguity_error(raw: RawColumns, names: list[str]) -> DataError:
    flags = " or ".join(format_column_flag("time", name) for name in [*names, "none"])
    return DataError(f"{raw.origin.source}: {quoted_names(names)} could each be the time; use {flags}")


def _holds_times_of_day(raw: RawColumns, name: str) -> bool:
    return is_time_of_day(raw.source_columns[name])


def _are_plain_dates(texts: list[str]) -> bool:
    return are_dates(texts) and matches_pattern(texts, r"[^:]*(00:00:00\S*)?")


def _may_hold_times(raw: RawColumns, name: str) -> bool:
    """Whether a column with no usual name holds dates or Unix timestamps, or is named as a date."""
    texts = sample_texts(raw.source_columns[name])
    if _ID_NAME.search(plain_name(name)):
        return bool(_DATE_KEY_NAME.search(plain_name(name))) and are_dates(texts)
    is_named_as_date = _DATE_NAME.search(plain_name(name)) and matches_pattern(texts, r".*\d\d.*")
    return bool(is_named_as_date) or are_dates(texts) or are_timestamps(texts)


def _is_event_time(raw: RawColumns, ids: dict[str, np.ndarray]) -> bool:
    """Whether a column that was found by its values is certain to be the time of the events.

    Numbers and texts such as 1.2.10 need a name that suggests a time. A date of birth or of release is
    constant for each user or item.
    """
    if TIME_OF_DAY in raw.columns:
        return True
    texts = sample_texts(raw.columns["time"])
    has_full_year = are_dates(texts) and matches_pattern(texts, r".*(\d{4}\D|\D\d{4}|:).*")
    if not has_full_year and get_time_stem(raw.names["time"]) is None:
        return False
    column = as_text(raw, "time")
    if not (are_dates(texts) or are_timestamps(texts)) or pc.any(find_empty(column)).as_py():
        return False
    times = column.dictionary_encode().combine_chunks().indices.to_numpy()
    for index in ids.values():
        time_by_id = np.zeros(index.max() + 1, times.dtype)
        time_by_id[index] = times
        if len(time_by_id) < len(index) and (time_by_id[index] == times).all():
            return False
    return True


def _is_paired(date_name: str, name: str) -> bool:
    """Whether `name` belongs to the date column, as `order_time` and `time` do to `order_date`."""
    stem = get_time_stem(name)
    return stem is not None and (stem in ("", get_time_stem(date_name)) or bool(best_matches("time", [name])))


def _refine_time(
    raw: RawColumns, reading: Reading, others: list[str], times_of_day: list[str], is_found_by_value: bool
) -> None:
    """Replace a column of dates with a timestamp column that agrees with it, or select its time of day."""
    name = raw.names["time"]
    stem = get_time_stem(name)
    timestamps = []
    for other in others:
        if get_time_stem(other) is not None:
            texts = sample_texts(raw.source_columns[other])
            if are_timestamps(texts) or (are_dates(texts) and not _are_plain_dates(texts)):
                timestamps.append(other)
            elif _is_paired(name, other) and parse_times_of_day(
                take_sample(raw.source_columns[other]), other
            ):
                times_of_day = [*times_of_day, other]
    if not is_found_by_value:
        times_of_day = [other for other in times_of_day if get_time_stem(other) is not None]
    if not (timestamps or times_of_day):
        return
    dates = _parse_dates_only(raw, reading)
    is_joint_format = _has_hour_directive(reading) and not fits_format(
        as_text(raw, "time")[0].as_py(), reading.date_format
    )
    if dates is None and not is_joint_format:
        return

    for other in sorted(
        timestamps, key=lambda other: (get_time_stem(other) != stem, not _is_paired(name, other))
    ):
        if dates is not None and not reading.date_format and _agrees_with_dates(raw, other, dates, reading):
            if _is_paired(name, other) or not stem:
                raw.select_column("time", other)
                return
            if not any(_is_paired(name, column) for column in times_of_day):
                raise _build_ambiguity_error(raw, [name, other])
    paired = [other for other in times_of_day if _is_paired(name, other)]
    paired = [other for other in paired if get_time_stem(other) == stem] or paired
    paired = [other for other in paired if _holds_times_of_day(raw, other)] or paired  # not just the hour
    if len(paired) == 1:
        raw.select_column(TIME_OF_DAY, paired[0])
    elif paired or (times_of_day and (is_found_by_value or not stem)):
        flags = " or ".join(
            format_column_flag(TIME_OF_DAY, other) for other in [*(paired or times_of_day), "none"]
        )
        cause = f"{quoted_names(paired or times_of_day)} may hold the time of day for the dates in '{name}'"
        raise DataError(f"{raw.origin.source}: {cause}; use {flags}")
    elif times_of_day:
        raw.facts["unused_times_of_day"] = times_of_day


def _has_hour_directive(reading: Reading) -> bool:
    return re.search("%[HI]", reading.date_format or "") is not None


def _parse_dates_only(raw: RawColumns, reading: Reading) -> np.ndarray | None:
    """Parse the time column as local midnights. Return None if it is invalid or has times of day."""
    column = raw.columns["time"]
    is_zoned = pa.types.is_timestamp(column.type) and column.type.tz
    time_unit = reading.time_unit if reading.time_unit in ("excel", "days") else None
    try:
        settings = reading.model_copy(update={"time_zone": "UTC", "time_unit": time_unit})
        dates = parse_times(replace(raw, facts={}), settings)
    except DataError:
        return None  # the final parse reports it
    if is_zoned and (dates % DAY).any():
        dates = pd.to_datetime(dates, unit="ns", utc=True).tz_convert(column.type.tz).tz_localize(None).asi8
    return None if (dates % DAY).any() else dates


def _agrees_with_dates(raw: RawColumns, name: str, dates: np.ndarray, reading: Reading) -> bool:
    """Whether a sample of the column `name` has times of day, on `dates` in some time zone."""
    column = take_sample(raw.get_source_column(name))
    sample = replace(raw, columns={"time": column}, facts={})
    is_present = pc.not_equal(as_text(sample, "time"), "").to_numpy()
    sample.columns["time"] = column.filter(is_present)
    noons = take_sample(pa.chunked_array([dates])).to_numpy()[is_present] + DAY // 2
    for day_first in (True, False) if is_present.any() else ():
        try:
            times = parse_times(sample, reading.model_copy(update={"day_first": day_first}))
        except DataError:
            continue
        agreement = np.mean(np.abs(times - noons) <= DAY // 2 + MAX_UTC_OFFSET)
        if agreement >= MIN_MATCHING_FRACTION and (times % DAY).any():
            return True
    return False


def _join_time_of_day(raw: RawColumns, reading: Reading) -> np.ndarray:
    """Parse the dates together with their times of day."""
    name = raw.names[TIME_OF_DAY]
    advice = f"use {format_column_flag(TIME_OF_DAY, 'none')} to ignore the column '{name}'"
    times_of_day = parse_times_of_day(raw.columns[TIME_OF_DAY], name)
    if times_of_day is None or "time" not in raw.columns:
        raise DataError(f"{raw.origin.source}: expected a column of dates and one of times of day; {advice}")

    if (row := first_where(find_missing(times_of_day))) is not None:
        cause = describe_missing("time of day", times_of_day[row].as_py())
        raise raw.error(row, f"{cause}; fill it in, or {advice}")

    if _has_hour_directive(reading):  # the format describes both columns
        date_texts = pc.utf8_trim_whitespace(as_text(raw, "time"))
    else:
        date_type = raw.columns["time"].type
        zone = date_type.tz if pa.types.is_timestamp(date_type) else None
        parse_times(raw, reading)  # validates the dates, and records what was inferred
        dates = _parse_dates_only(raw, reading)
        if dates is None:
            raise DataError(f"{raw.origin.source}: '{raw.names['time']}' already has times of day; {advice}")
        date_texts = pa.chunked_array([pa.array(dates.view("datetime64[ns]").astype("datetime64[D]"))])
        date_texts = date_texts.cast(pa.string())
        settings = {"date_format": None, "time_unit": None, "time_zone": zone or reading.time_zone}
        reading = reading.model_copy(update=settings)

    texts = pc.binary_join_element_wise(date_texts, times_of_day, " ")
    joined = replace(raw, columns={"time": texts}, facts={})
    try:
        times = parse_times(joined, reading)
    except DataError as error:
        raise DataError(f"{error}, or {advice}") from None
    raw.facts = joined.facts | raw.facts
    return times
