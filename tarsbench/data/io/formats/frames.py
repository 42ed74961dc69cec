"""Read a DataFrame."""

import pandas as pd
import pyarrow as pa

from tarsbench.core.errors import NoRows
from tarsbench.data.io.columns import UNUSED
from tarsbench.data.io.raw import ColumnFinder, Origin, ParseError, RawColumns


def read_frame(source: str, frame: pd.DataFrame, finder: ColumnFinder) -> RawColumns:
    """The chosen columns of `frame`. A named index counts as columns."""
    if not len(frame):
        raise NoRows(f"{source}: no ratings")
    if any(frame.index.names) and set(frame.index.names).isdisjoint(frame.columns):
        frame = frame.reset_index()
    names = [str(name) for name in frame.columns]
    chosen = finder.choose(names)
    columns = {}
    for role, position in chosen.items():
        column = frame.iloc[:, position]
        try:
            columns[role] = to_arrow(column)
        except (pa.ArrowException, ValueError, TypeError):
            if role.startswith(UNUSED):
                columns[role] = pa.chunked_array([pa.nulls(len(frame))])
                continue
            cause = f"the {role} column, of type {column.dtype}, is not text, numbers or dates"
            raise ParseError(cause) from None
    return RawColumns(Origin(source), columns, {role: names[position] for role, position in chosen.items()})


def to_arrow(column: pd.Series) -> pa.ChunkedArray:
    """A column's plain values, however pandas stores them. A period counts as its start."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy()
        categories = to_arrow(pd.Series(column.cat.categories))
        return categories.take(pa.array(codes, mask=codes < 0))
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    if column.dtype == object and pd.api.types.infer_dtype(column) == "bytes":  # they may be UUIDs
        return pa.chunked_array([pa.array(column, pa.binary(), from_pandas=True)])
    if column.dtype == object:
        column = column.astype("string")
    return pa.chunked_array(pa.array(column))
