"""Where a dataset's ratings come from: a file, a DataFrame, a named dataset or `demo`."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import pandas as pd

from tarsbench.core.errors import ConfigError, DataError, unknown
from tarsbench.core.interactions import Entities
from tarsbench.core.text import WINDOWS_1252
from tarsbench.data.builtin import demo
from tarsbench.data.builtin.catalogue import CATALOGUE, NAMES, NamedDataset
from tarsbench.data.builtin.download import locate
from tarsbench.data.io.attribute_columns import AttributeFinder
from tarsbench.data.io.attributes import AttributeFile, read_attributes
from tarsbench.data.io.raw import Origin, RawRatings
from tarsbench.data.io.reader import read_ratings
from tarsbench.data.spec import DatasetSpec, Reading


def expand(source: str | Path) -> dict[str, Any]:
    """The settings that a bare name or path stands for."""
    if source in NAMES:
        return {"name": source}
    path = Path(source)
    return {"name": path.name.split(".")[0] or str(path), "path": path}


def check_source(spec: DatasetSpec) -> None:
    """Refuse a misspelt name, a missing file or a setting with no effect before anything is read."""
    if spec.path is None and spec.name not in NAMES:
        raise ConfigError(unknown("dataset", spec.name, NAMES))
    if spec.path and not spec.path.suffix and not spec.path.exists():
        raise ConfigError(f"there is no file {spec.path}, and {unknown('dataset', spec.path.name, NAMES)}")
    for path in (spec.path, spec.test_path, spec.users, spec.items):
        if path and not path.exists():
            raise DataError(f"{path}: no such file")
    if not spec.path and not spec.test_path:
        _check_no_idle_settings(spec)


def read_source(spec: DatasetSpec, frame: pd.DataFrame | None) -> tuple[RawRatings, int | None]:
    """The ratings of `frame` or else of `spec`, and the k-core to which they are cut by default."""
    if frame is not None:
        return read_ratings(frame, spec), None
    check_source(spec)
    if spec.path:
        return read_ratings(spec.path, spec), None
    if spec.name == "demo":
        return _read_demo(spec), None
    named = CATALOGUE[spec.name]
    return _read_named(named, spec), named.k_core


def read_attribute_files(
    spec: DatasetSpec, names: dict[str, str], users: Entities, items: Entities
) -> dict[str, AttributeFile]:
    """The tables of `spec`, by role. `names` are the ratings' columns, and `users` and `items` their ids."""
    for key in ("user_columns", "user_sheet", "item_columns", "item_sheet"):
        table = f"{key.partition('_')[0]}s"
        if getattr(spec, key) != DatasetSpec.model_fields[key].default and not getattr(spec, table):
            raise ConfigError(
                f"{key} needs a table; set {table}=FILE, which may be the file of ratings itself"
            )

    names = names | spec.columns.names
    files: dict[str, AttributeFile] = {}
    for role, path in spec.attribute_paths.items():
        # The other settings describe the file of ratings.
        shared = spec.model_dump(include={"encoding", "trim_ids", "incomplete"})
        reading = Reading(**shared, sheet=getattr(spec, f"{role}_sheet"))
        finder = AttributeFinder(role, getattr(spec, f"{role}_columns"), names)
        rated = users if role == "user" else items
        files[role] = read_attributes(path, reading, finder, set(rated.ids))
    return files


def check_encodings(files: list[Origin]) -> None:
    """Refuse files of which some are Unicode and some are not. One stray byte would part their ids."""
    legacy = [file for file in files if file.encoding == WINDOWS_1252]
    unicode = [file for file in files if file.encoding not in (WINDOWS_1252, None)]
    if legacy and unicode:
        raise DataError(
            f"{legacy[0].source}: was read as Windows-1252 and {unicode[0].source} as "
            f"{str(unicode[0].encoding).upper()}, so their ids may not match; save them alike, or set "
            "`encoding` (encoding=utf-8 names the line of a stray byte)"
        )


def _check_no_idle_settings(spec: DatasetSpec) -> None:
    """Refuse a setting that is given for a named dataset or `demo`, but says how to read a user's file."""
    used = {"scale", "time_zone", "start"}
    if spec.name in CATALOGUE:
        used.add("unrated")
    if spec.users or spec.items:
        used |= {"columns", "encoding", "trim_ids", "incomplete"}
    for key, default in Reading():
        if key not in used and getattr(spec, key) != default:
            raise ConfigError(
                f"{key} has no effect on the built-in dataset {spec.name}; remove it, "
                f"or give it to one file among several datasets with --set LABEL.{key}=VALUE"
            )


def _read_demo(spec: DatasetSpec) -> RawRatings:
    if spec.scale:
        low, high = spec.scale
        if low > demo.LOWEST_RATING or high < demo.HIGHEST_RATING:
            ratings = f"{demo.LOWEST_RATING} to {demo.HIGHEST_RATING}"
            raise ConfigError(f"demo has ratings from {ratings}, outside the stated scale")
    return demo.make_demo(spec.size or demo.DEFAULT_SIZE)


def _read_named(named: NamedDataset, stated: Reading) -> RawRatings:
    """Its format is known, so only `scale` and `unrated` apply, and what the reader found is not shown."""
    reading = Reading(scale=stated.scale, unrated=stated.unrated, time_unit="s")
    read = resolve_name(f"tarsbench.data.builtin.{named.reader}")
    raw: RawRatings = read(locate(named), reading)
    facts = {"about": named.about, "credit": named.credit}
    if "note" in raw.facts:
        facts["note"] = raw.facts["note"]
    facts["dropped_unrated"] = raw.facts.get("dropped_unrated", 0)
    return raw._replace(facts=facts)
