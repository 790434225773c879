"""Arrow and polars tables keep their column types."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import lifecourse as lc
from lifecourse._parsing.frames import to_dataframe

LARGE = 2**53 + 1
LEVELS = ["low", "mid", "high"]


def make_dictionary(indices, *, ordered):
    return pa.DictionaryArray.from_arrays(pa.array(indices, pa.int8()), LEVELS, ordered=ordered)


@pytest.mark.parametrize("make_table", [pa.table, pl.DataFrame])
def test_nullable_integers_are_exact_as_ids_and_covariates(make_table):
    table = make_table(
        {
            "id": [LARGE, None, LARGE + 1],
            "t1": [1, None, 2],
            "t2": [2, None, None],
            "household": [LARGE, None, None],
        }
    )
    wide = lc.from_wide(table, "t1:t2", id="id")
    long = lc.from_long(table, id="id", time="t1", state="t2")
    for sequences in (wide, long):
        assert sequences.ids.tolist() == [LARGE, LARGE + 1]
        assert sequences.covariates["household"].tolist() == [LARGE, pd.NA]
    assert wide.to_strings().tolist() == ["1-2", "2"]


@pytest.mark.parametrize("source", ["arrow", "arrow-backed pandas", "polars", "mapping"])
def test_category_order_is_preserved_for_states_and_covariates(source):
    column = pa.chunked_array([make_dictionary(i, ordered=True) for i in ([2, None], [0, 1])])
    table = {"t1": column, "t2": column, "level": column}
    if source == "polars":
        table = pl.DataFrame(
            dict.fromkeys(table, pl.Series(column.to_pylist(), dtype=pl.Enum(LEVELS)))
        )
    elif source == "arrow":
        table = pa.table(table)
    elif source == "arrow-backed pandas":
        table = pa.table(table).to_pandas(types_mapper=pd.ArrowDtype)
    sequences = lc.from_wide(table, "t1:t2")
    assert list(sequences.states) == LEVELS
    assert sequences.covariates["level"].dtype == pd.CategoricalDtype(LEVELS, ordered=True)


def test_alphabetical_enum_order_is_not_replaced_by_natural_order():
    levels = ["a1", "a10", "a2"]
    table = pl.DataFrame({"t1": pl.Series(levels, dtype=pl.Enum(levels))})
    assert list(lc.from_wide(table, ["t1"]).states) == levels


def test_unordered_dictionary_declares_no_order():
    table = pa.table({"t1": make_dictionary([0, 1, 2], ordered=False)})
    assert list(lc.from_wide(table, ["t1"]).states) == sorted(LEVELS)


def test_list_with_none_keeps_large_integers():
    ids = [2**53 + 1, None, 2**53 + 3]
    assert to_dataframe({"id": ids})["id"].dropna().tolist() == ids[::2]
