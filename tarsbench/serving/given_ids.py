"""The users and items that a caller names: as Python values, or in a file."""

import logging
import re
from collections import ChainMap
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy import ndarray as Array

from tarsbench.core.errors import ConfigError, DataError
from tarsbench.data.io.id_lists import read_id_table, read_ids
from tarsbench.data.io.values import check_same_spelling
from tarsbench.data.spec import Reading
from tarsbench.report.spreadsheet import as_text
from tarsbench.serving.training_index import TrainingIndex

log = logging.getLogger(__name__)
SEPARATOR = re.compile(r"""["']?\s*[,;\t\[\]]\s*["']?""")  # of fields, or in a JSON list


def listed_users(known: TrainingIndex, form: Reading, given: Any) -> list[str]:
    """Each user once."""
    users = list(dict.fromkeys(resolve_id_table(known, form, given, "user")["user"]))
    if not users:
        raise ConfigError(f"{get_source_name(given, 'user')} is empty")
    point_out(
        [user for user in users if user not in known.user_index],
        "The user '{id}' is unknown, so this is the list for anyone.",
        "{count} users, such as '{id}', are unknown, so they get the list for anyone.",
    )
    return users


def visitors_items(known: TrainingIndex, form: Reading, history: Any) -> Array:
    """Their places in the catalogue."""
    indexes = get_catalogue_indexes(
        known, resolve_id_table(known, form, history, "item")["item"], "the history"
    )
    return indexes[indexes >= 0]


def get_catalogue_indexes(known: TrainingIndex, ids: list[str], source: str) -> Array:
    """Return each item's index in the catalogue, or -1 for an unknown item, which is logged with `source`."""
    index = known.catalogue_index
    point_out(
        [item for item in dict.fromkeys(ids) if item not in index],
        "The item '{id}' in {source} is unknown, and is ignored.",
        "{count} items in {source}, such as '{id}', are unknown, and are ignored.",
        source,
    )
    return np.array([index.get(item, -1) for item in ids], np.int64)


def get_source_name(value: Any, role: str) -> str:
    """Return what messages call a file or list of ids."""
    return str(value) if isinstance(value, Path) else f"the list of {role}s"


def resolve_id_table(
    known: TrainingIndex,
    form: Reading,
    value: Any,
    role: Literal["user", "item"],
    users: Collection[str] | None = None,
) -> dict[str, list[str]]:
    """Read ids, and match their spelling to the model's.

    Args:
        known: The model's ids.
        form: How they were read.
        value: A `Path`, a DataFrame, a list of ids or one id.
        role: Whose ids they are.
        users: The users of the request. If given, the user column of a table of items is read too.

    Returns:
        The ids in their order, by role.

    Raises:
        DataError: If an id is another spelling of a known id, or a line holds several ids.
    """
    source = get_source_name(value, role)
    known_ids: dict[str, Mapping[str, Any]] = {"user": known.user_index}
    if role == "item":
        known_ids["item"] = known.catalogue_index
    table: dict[str, list[str]]
    if not isinstance(value, Path | pd.DataFrame):
        table = {role: read_ids(list(value) if pd.api.types.is_list_like(value) else [value], role, form)}
    else:
        known_users = None
        if users is not None:
            known_users = known_ids["user"] = ChainMap(known.user_index, dict.fromkeys(users, -1))
        columns = read_id_table(value, role, form, known_ids[role], known_users)
        table = {key: [_clean_id(name, known_ids[key]) for name in ids] for key, ids in columns.items()}
        _check_single_field(table[role], role, known_ids[role], source)
    for key, ids in table.items():
        check_same_spelling(key, known_ids[key], ids, source, strict=True)
    return table


def _clean_id(name: str, known_ids: Mapping[str, Any]) -> str:
    """Remove padding, and the apostrophe with which `--out` escapes an id that looks like a formula."""
    if name in known_ids:
        return name
    if name.startswith("'") and as_text(name[1:]) == name:
        return name[1:]
    return name.strip() if name.strip() in known_ids else name


def _check_single_field(ids: list[str], role: str, known_ids: Mapping[str, Any], source: str) -> None:
    for name in ids:
        if name not in known_ids and any(field in known_ids for field in SEPARATOR.split(name)):
            example = ", as in 'user,item' for each user's own items" if role == "item" else ""
            raise DataError(
                f"{source}: the line {name[:60]!r} has several fields; "
                f"write one {role} on each line, or call their column '{role}' in a header{example}"
            )


def point_out(ids: list[str], of_one: str, of_several: str, source: str = "") -> None:
    """Warn once, however many ids there are. The messages may have the fields `id`, `count` and `source`."""
    if ids:
        message = of_one if len(ids) == 1 else of_several
        log.warning("%s", message.format(id=ids[0], count=f"{len(ids):,}", source=source))
