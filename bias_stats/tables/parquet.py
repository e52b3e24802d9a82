"""Parquet files, whose columns keep the types that they were written with."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import compute, parquet, types

from bias_schemas import files
from bias_schemas.errors import InputError
from bias_schemas.files import require_size
from bias_stats.tables.cells import Cells, cleaned, named_apart, strings, text_array
from bias_stats.tables.columns import spelling
from bias_stats.tables.frames import named_columns


def read_parquet(path: Path) -> Cells:
    try:
        with parquet.ParquetFile(path) as file:
            _require_room(path, file.metadata)
            stored = file.read()
    except (pa.ArrowException, OSError):
        raise InputError(f"{path} cannot be read as Parquet. Write it again.") from None
    columns = named_columns(stored)
    names, twice = named_apart({at: name.strip() for at, (name, _) in enumerate(columns)})
    table = pd.DataFrame({names[at]: _tidied(column) for at, (_, column) in enumerate(columns)})
    return Cells(str(path), table.set_axis(pd.RangeIndex(1, len(table) + 1)), twice=twice)


def _require_room(path: Path, stated: parquet.FileMetaData) -> None:
    """The size that a file states counts a repeated value once, so the values are measured."""
    size = cells = 0
    texts = []
    for group in range(stated.num_row_groups):
        for at in range(stated.num_columns):
            chunk = stated.row_group(group).column(at)
            cells += chunk.num_values
            size += max(
                chunk.total_uncompressed_size, chunk.num_values * stated.schema.column(at).length
            )
            if chunk.physical_type == "BYTE_ARRAY":
                texts.append((group, at, chunk))
    require_size(path, size, cells)
    # No text is longer than the chunk that stores it.
    if sum(c.num_values * c.total_uncompressed_size for *_, c in texts) <= files.MOST_BYTES:
        return
    size -= sum(chunk.total_uncompressed_size for *_, chunk in texts)
    for group, at, chunk in texts:
        for part in _parts(path, stated, group, at, chunk):
            size += _text_size(part)
            require_size(path, size)


def _parts(
    path: Path,
    stated: parquet.FileMetaData,
    group: int,
    at: int,
    chunk: parquet.ColumnChunkMetaData,
) -> Iterator[pa.Array]:
    """A chunk of text with each value held once or, where Arrow cannot do so, in small pieces."""
    once, rows = [at], 2**20
    if any(encoding.startswith("DELTA") for encoding in chunk.encodings):
        once, rows = [], max(1, files.MOST_BYTES // 4 // chunk.total_uncompressed_size)
    with parquet.ParquetFile(path, metadata=stated, read_dictionary=once) as file:
        for batch in file.reader.iter_batches(rows, [group], [at], use_threads=False):
            yield batch.column(0)


def _text_size(values: pa.Array) -> int:
    if types.is_struct(values.type):
        return sum(map(_text_size, values.flatten()))
    if types.is_nested(values.type):
        return _text_size(values.values)
    if not types.is_dictionary(values.type):
        return values.nbytes
    lengths = compute.binary_length(values.dictionary).take(values.indices)
    return compute.sum(lengths, min_count=0).as_py()


def _tidied(column: pd.Series) -> pd.Series:
    # A factor keeps its order, unless it has levels to merge.
    levels = column.cat.categories if column.dtype == "category" else None
    if levels is not None and levels.dtype == "str" and levels.map(spelling).has_duplicates:
        column = column.astype("str")
    if column.dtype != "str":
        return column
    return pd.Series(text_array(cleaned(strings(column)), empty_as_missing=True))
