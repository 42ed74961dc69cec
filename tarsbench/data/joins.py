"""Validate that an attribute table joins the id column that was read from the events."""

import pyarrow as pa
import pyarrow.compute as pc

from tarsbench.core.errors import DataError
from tarsbench.core.interactions import Queries
from tarsbench.data.io.attribute_columns import how_to_name_attribute
from tarsbench.data.io.attributes import AttributeFile
from tarsbench.data.io.columns import best_matches, format_column_flag, plain_name
from tarsbench.data.io.raw import RawColumns, RawRatings
from tarsbench.data.io.values import as_text
from tarsbench.data.spec import Reading

MIN_COVERAGE_GAIN = 0.1  # of a column that is not named like the table's id column


def validate_join(
    events: RawRatings, queries: Queries, role: str, file: AttributeFile, reading: Reading
) -> None:
    """Reject a table that matches no id of the events, or that matches another of their columns better.

    Args:
        events: The file of events, with its unused columns.
        queries: The events of all files.
        role: "user" or "item".
        file: The attribute table.
        reading: The settings. A configured id column is not compared with the others.

    Raises:
        DataError: The message names the column that joins, if there is one.
    """
    table_ids = pa.array(file.entities.ids, pa.string())
    event_ids = pa.array((queries.users if role == "user" else queries.items).ids, pa.string())
    coverage = _compute_coverage(event_ids, table_ids)
    id_name = file.facts["columns"]["id"]
    may_differ = coverage == 0 or (coverage < 1 and getattr(reading.columns, role) is None)
    for name, column in (events.unused_columns or {}).items() if may_differ else ():
        is_same_name = plain_name(name) == plain_name(id_name) != "id"  # a plain id numbers the rows
        if pa.types.is_nested(column.type) or not (is_same_name or best_matches(role, [name])):
            continue
        ids = as_text(RawColumns(events.origin, {role: column}, {}), role).unique()
        other_coverage = _compute_coverage(ids.filter(pc.not_equal(ids, "")), table_ids)
        if other_coverage > coverage + (0 if is_same_name else MIN_COVERAGE_GAIN):
            current = events.facts["columns"][role]
            advice = f"use {format_column_flag(role, name)}"
            if coverage:
                advice += f", or {format_column_flag(role, current)} to keep that column"
            raise DataError(
                f"{events.origin.source}: {file.origin.source} has a row for {other_coverage:.0%} of the ids "
                f"in '{name}', but for {coverage:.0%} of those in '{current}', the {role} column; {advice}"
            )
    if coverage == 0:
        raise DataError(
            f"{file.origin.source}: none of its ids, such as '{table_ids[0]}', is a rated {role}, such as "
            f"'{event_ids[0]}'; write them alike, or {how_to_name_attribute(role, 'id')}"
        )


def _compute_coverage(ids: pa.Array, table_ids: pa.Array) -> float:
    return pc.mean(pc.is_in(ids, table_ids)).as_py() or 0.0
