"""Tables of Polars, Arrow and other libraries, as the pandas DataFrames that the analyses take."""

import inspect
from functools import cache, wraps
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import types

from bias_stats.tables.cells import as_text


@cache
def taking_any_frame(call: Any) -> Any:
    """A public call, with `as_pandas` applied to its arguments. Anything else is left as it is."""
    if not inspect.isfunction(call) or not any(
        name == "data" or "DataFrame" in str(kind)
        for name, kind in call.__annotations__.items()
        if name != "return"
    ):
        return call

    @wraps(call)
    def converting(*given: Any, **named: Any) -> Any:
        return call(*map(as_pandas, given), **{name: as_pandas(v) for name, v in named.items()})

    # Pickle looks a function up by its module and name.
    converting.__module__ = "bias_stats"
    return converting


def as_pandas(value: Any) -> Any:
    """Another library's table as a DataFrame, and any other value unchanged."""
    if isinstance(value, pd.DataFrame | str | int | float | list | tuple | dict | None):
        return value
    # narwhals would refuse two columns of one name, even where neither is used.
    if isinstance(value, pa.Table | pa.RecordBatch):
        return _from_arrow(pa.table(value))
    import narwhals as nw

    frame = nw.from_native(value, pass_through=True)
    if not isinstance(frame, nw.DataFrame | nw.LazyFrame):
        return value
    frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    if frame.implementation.is_polars():
        # Only an Enum has an order. A Categorical sorts as text, but lists its levels as they came.
        frame = frame.with_columns(nw.selectors.categorical().cast(nw.String))
    return _from_arrow(frame.to_arrow())


def _from_arrow(table: pa.Table) -> pd.DataFrame:
    columns = named_columns(table)
    frame = pd.DataFrame({at: column for at, (_, column) in enumerate(columns)})
    return frame.set_axis([name for name, _ in columns], axis=1)


def named_columns(table: pa.Table) -> list[tuple[str, pd.Series]]:
    """With a column for each field of a record, and a list as its JSON."""
    while any(map(types.is_struct, table.schema.types)):
        table = table.flatten()
    named = zip(table.column_names, table.columns, strict=True)
    # This is pandas' name for an index that had none.
    return [(name, _series(v)) for name, v in named if not name.startswith("__index_level_")]


def _series(values: pa.ChunkedArray) -> pd.Series:
    if types.is_nested(values.type):
        texts = pd.Series(map(as_text, values.to_pylist()), dtype="str")
        return texts.mask(texts == "")
    if types.is_decimal(values.type):
        return values.cast(pa.float64()).to_pandas()
    column = values.to_pandas()
    if types.is_boolean(values.type) and values.null_count:
        return column.astype("boolean")
    # An empty cell makes floats of whole numbers, which would lose the digits of a long id.
    if types.is_integer(values.type) and values.null_count and column.abs().max() >= 2**53:
        return values.cast(pa.string()).to_pandas()
    return column
