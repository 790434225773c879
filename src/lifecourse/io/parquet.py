"""Read Parquet files, and keep their column types."""

from typing import Any

import pandas as pd

from lifecourse._core.optional import import_optional
from lifecourse._core.runtime.parallel import get_thread_count
from lifecourse.io.read_options import ReadOptions


def read_parquet(options: ReadOptions) -> pd.DataFrame:
    """Read the file. Integers and booleans with nulls get pandas' nullable dtypes."""
    arrow = import_optional("pyarrow", extra="parquet", purpose="Reading Parquet")
    from pyarrow import parquet

    # Arrow's thread pool belongs to the process, so it is bypassed rather than resized.
    use_threads = get_thread_count() >= arrow.cpu_count()
    with parquet.ParquetFile(options.content_path, pre_buffer=use_threads) as file:
        arrow_table = file.read(use_threads=use_threads, use_pandas_metadata=True)
    table: pd.DataFrame = arrow_table.to_pandas(use_threads=use_threads, date_as_object=False)
    table = table.reset_index(drop=not any(table.index.names))
    name_by_text = {str(name): name for name in table.columns}
    for name, column in zip(arrow_table.column_names, arrow_table.columns, strict=True):
        needs_nullable_dtype = column.null_count and (
            arrow.types.is_integer(column.type) or arrow.types.is_boolean(column.type)
        )
        # No Parquet timestamp has the unit "s", so `write_table` can recognise dates by it.
        if arrow.types.is_date(column.type) and name in name_by_text:
            table[name_by_text[name]] = table[name_by_text[name]].astype("M8[s]")
        elif needs_nullable_dtype and name in name_by_text:
            table[name_by_text[name]] = column.to_pandas(types_mapper=_get_nullable_dtype).array
    return table


def _get_nullable_dtype(arrow_type: Any) -> Any:
    """Return the nullable pandas dtype for an Arrow integer or boolean type."""
    name = str(arrow_type).replace("uint", "UInt").replace("int", "Int").replace("bool", "boolean")
    return pd.api.types.pandas_dtype(name)
