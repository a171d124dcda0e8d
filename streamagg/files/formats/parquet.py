"""Parquet files."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from streamagg.contract.errors import InputError
from streamagg.files.cells import NESTED, spelt
from streamagg.files.reading import MAX_BYTES, Reading, check_bytes, check_size
from streamagg.files.table import Record, Table


def parquet_table(data: bytes, reading: Reading) -> Table:
    try:
        about = pq.read_metadata(pa.BufferReader(data))
        check_size(about.num_rows, about.num_rows * about.num_columns, about.num_columns)
        groups = map(about.row_group, range(about.num_row_groups))
        check_bytes(sum(group.total_byte_size for group in groups), MAX_BYTES)
        schema = about.schema.to_arrow_schema()
        flat = [field.name for field in schema if not pa.types.is_nested(field.type)]
        # Read as a dictionary, a long text that is repeated takes its room only once.
        file = pq.ParquetFile(pa.BufferReader(data), read_dictionary=flat)
        records = reading.track(_records(file, schema.names, flat), "Reading", about.num_rows)
        return Table.of(0, [name.strip() for name in schema.names], records)
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError, OverflowError) as error:
        raise InputError(
            f"this Parquet file cannot be read ({error!s:.80}); save it again"
        ) from None


def _records(file: Any, names: list[str], flat: list[str]) -> Iterator[Record]:
    number = 0
    for batch in file.iter_batches(columns=flat):
        columns = [_texts(batch[n]) if n in flat else [NESTED] * len(batch) for n in names]
        for cells in zip(*columns, strict=True):
            number += 1
            yield number, list(cells)


def _texts(column: Any) -> list[str]:
    if pa.types.is_dictionary(column.type):
        words = _texts(column.dictionary)
        return ["" if i is None else words[i] for i in column.indices.to_pylist()]
    if pa.types.is_float32(column.type):
        column = column.cast(pa.string()).cast(pa.float64())  # 0.1, not 0.10000000149
    return [_text(value) for value in column.to_pylist()]


def _text(value: object) -> str:
    try:
        return value.decode() if isinstance(value, bytes) else spelt(value)
    except UnicodeDecodeError:
        return NESTED
