"""Read what a trained model is to learn: further ratings, and newer tables of attributes."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tarsbench.core.errors import ConfigError, DataError
from tarsbench.core.interactions import Entities, Interactions
from tarsbench.core.units import iso
from tarsbench.data.account import counted
from tarsbench.data.form import reading_like
from tarsbench.data.io.attributes import AttributeFile
from tarsbench.data.io.columns import TIME_OF_DAY, format_column_flag, how_to_name
from tarsbench.data.io.raw import RawRatings
from tarsbench.data.io.reader import Source, read_ratings
from tarsbench.data.io.values import check_same_spelling, spelt_otherwise
from tarsbench.data.prepare import within
from tarsbench.data.sources import read_attribute_files
from tarsbench.data.spec import DatasetSpec, Reading
from tarsbench.serving.time_outliers import find_time_outlier
from tarsbench.serving.training_index import NO_TIME, TrainingIndex

log = logging.getLogger(__name__)
DISTINCT_IDS_ADVICE = ", or set trim_ids=false if they are different ids"
TABLE_SETTINGS = {"users", "items", "user_columns", "item_columns", "user_sheet", "item_sheet"}


def read_later_ratings(
    known: TrainingIndex, form: Reading, source: Source, settings: dict[str, Any], allow_time_gap: bool
) -> RawRatings:
    """`form` is how the training file was read, and `settings` say where this one differs."""
    scale = known.scale
    bounds = {"scale": (scale.low, scale.high)} if scale and scale.low < scale.high else {}
    settings = settings | bounds
    end = DatasetSpec.parse({"name": "later", "end": settings.pop("end", None)}).end
    reading = reading_like(form, settings)
    rows = read_ratings(source, reading, {"user": known.user_index, "item": known.item_index})
    if scale and not bounds and (rows.value != scale.low).any():
        raise DataError(
            f"the model has learned no rating but {scale.low:g}; train it again with a stated scale"
        )
    check_id_spelling(known, rows.queries, rows.origin.source, settings, reading.trim_ids)
    time = rows.queries.time
    if time is None and known.last is not None and reading.columns.time != "none":
        _point_out_no_time(rows)
    if time is None:
        return rows
    _validate_time_of_day(rows, form, reading)
    keep = within(time, reading.start, end, reading.time_zone)
    known_times = known.times[known.times != NO_TIME]
    if not allow_time_gap and (outlier := find_time_outlier(rows.queries[keep], known_times)):
        row = np.flatnonzero(keep)[outlier.row]
        raise rows.error(row, f"the time {iso(time[row])} {outlier.message}")
    facts = rows.facts | {"dropped_by_date": int((~keep).sum())}
    return rows._replace(queries=rows.queries[keep], value=rows.value[keep], facts=facts)


def check_id_spelling(
    known: TrainingIndex, rows: Interactions, source: str, settings: dict[str, Any], trim_ids: bool | None
) -> None:
    """Reject rows in which a known id has another spelling, such as "7" for "007".

    Args:
        known: The model's ids.
        rows: The rows of a later file.
        source: The file's name, for the message.
        settings: Those given with this file. `trim_ids=False` among them accepts any spelling as a new id.
        trim_ids: The setting with which the file was read.
    """
    if settings.get("trim_ids") is False:
        return
    for role, index, table in (
        ("user", known.user_index, rows.users),
        ("item", known.catalogue_index, rows.items),
    ):
        check_same_spelling(role, index, table.ids, source, strict=True, advice=DISTINCT_IDS_ADVICE)
        for name in table.ids if trim_ids is None else ():
            if name not in index and name.strip() in index:
                raise spelt_otherwise(role, name, name.strip(), source, ", or set trim_ids")


def _validate_time_of_day(rows: RawRatings, form: Reading, reading: Reading) -> None:
    """Reject dates without the training file's time of day, as no row would be recognised as learned."""
    column = form.columns.time_of_day
    if column in (None, "none") or reading.columns.time_of_day or TIME_OF_DAY in rows.facts["columns"]:
        return
    times = pd.to_datetime(rows.queries.time, utc=True).tz_convert(reading.time_zone)
    if (times == times.normalize()).all():
        raise DataError(
            f"{rows.origin.source}: lacks the column '{column}' with the time of day, which the training "
            f"file has; add it, or use {format_column_flag(TIME_OF_DAY, 'none')} to read only the dates"
        )


def _point_out_no_time(rows: RawRatings) -> None:
    """Only its time tells a repeat purchase from a row that is given again."""
    cause = f"{rows.origin.source}: no time column was found, though the model's data has one"
    if not rows.is_rated:
        raise DataError(f"{cause}; {how_to_name('time')}")
    log.warning("%s, so its last time is used; %s.", cause, how_to_name("time"))


def with_later_tables(known: TrainingIndex, form: Reading, settings: dict[str, Any]) -> TrainingIndex:
    """Take in the tables of attributes that `settings` name."""
    shared = form.model_dump(include={"trim_ids", "incomplete"})
    spec = DatasetSpec.parse({"name": "later", **shared, **settings}).relative_to(Path())
    files = read_attribute_files(spec, form.columns.names, known.users, known.items)
    if "user" in files:
        users, unmet = _renewed("user", known.users, known.unmet_users, files["user"])
        known = replace(known, users=users, unmet_users=unmet)
    if "item" in files:
        items, unmet = _renewed("item", known.items, known.unmet_items, files["item"])
        known = replace(known, items=items, unmet_items=unmet)
    return known


def _renewed(role: str, met: Entities, unmet: Entities, file: AttributeFile) -> tuple[Entities, Entities]:
    """Both tables with the file's attributes. Its new ids follow the `unmet` ones."""
    source, table = file.origin.source, file.entities
    if not met.attributes:
        raise ConfigError(f"{source}: the model has no table of {role}s; train it again with this one")
    if lacking := met.attributes.keys() - table.attributes.keys():
        raise DataError(
            f"{source}: has no column for the attribute '{min(lacking)}', which the model was trained with; "
            f"add it, or give {role}_columns as for `train`"
        )
    check_same_spelling(role, {*met.ids, *unmet.ids}, table.ids, source)
    rows = pd.concat([pd.DataFrame(own.attributes, own.ids, dtype=object) for own in (met, unmet, table)])
    ids = rows.index.unique()
    latest = rows[~rows.index.duplicated(keep="last")].loc[ids]
    log.info("%s adds %s.", source, counted(len(ids.difference([*met.ids, *unmet.ids])), role))
    renewed = Entities(ids.to_numpy(object), {name: latest[name].to_numpy(object) for name in met.attributes})
    return renewed[: len(met)], renewed[len(met) :]
