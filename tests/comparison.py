"""The data for the calls in `catalog`, and the comparison of any two results."""

import dataclasses
from collections.abc import Mapping

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

import lifecourse as lc
from scripts.make_reference import INTERNAL
from tests import catalog
from tests.deferred import Context
from tests.helpers import simulate_careers

PERSON_COUNT = 210
MARKS = [
    pytest.mark.filterwarnings("ignore::lifecourse.LifecourseWarning"),
    pytest.mark.usefixtures("reduced_sample_counts"),
]


def build_table():
    generator = np.random.default_rng(5)
    rows = generator.integers(PERSON_COUNT, size=PERSON_COUNT)
    codes = simulate_careers(PERSON_COUNT, 36, 3, stay_probability=0.9)[rows].astype(float)
    codes[::17, 4] = np.nan
    codes[::11, -3:] = np.nan
    return (
        pd.DataFrame(codes)
        .add_prefix("t")
        .assign(
            g=generator.choice(["a", "b", "c"], PERSON_COUNT),
            h=generator.choice(["u", "v"], PERSON_COUNT),
            x=generator.normal(size=PERSON_COUNT).round(1),
            region=generator.integers(30, size=PERSON_COUNT),
            w=generator.integers(1, 8, PERSON_COUNT) / 3,
            name=generator.choice(list("aeinrst"), (PERSON_COUNT, 7)).view("U7").ravel(),
        )
    )


def render_pixels(figure):
    figure.set_dpi(25)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba(), float)


def build_context(table, directory, weights="w", **options):
    values = {
        catalog.SEQUENCES: lc.from_wide(table, "t0:t35", weights=weights, **options),
        catalog.NAMES: table[["name"]],
        catalog.PATH: directory / "table.csv",
    }
    context = Context(values, render_pixels)
    lc.write_table(context.evaluate(catalog.WIDE), values[catalog.PATH])
    return context


def parametrize_calls(calls):
    return pytest.mark.parametrize("call", calls, ids=repr)


def flatten_result(value, path="result", ids=None):
    """Yield the path and values of every array in a result, with people sorted by id.

    With `ids`, tables by id are restricted to those people.
    """
    if isinstance(value, lc.Distances):
        value = value.to_frame().sort_index(axis=1)
    elif isinstance(value, lc.Sequences):
        value = value.to_wide()
    elif isinstance(value, lc.events.Events):
        value = value.to_strings()
    elif isinstance(value, lc.survival.Histories):
        value = value.table.reset_index(drop=True)
    if isinstance(value, pd.Series | pd.DataFrame):
        table = sort_by_id(pd.DataFrame(value), ids)
        yield f"{path}.index", table.index.to_numpy()
        for name, column in table.items():
            yield f"{path}[{name}]", column.to_numpy()
    elif dataclasses.is_dataclass(value):
        for name in (field.name for field in dataclasses.fields(value)):
            if name[0] != "_" and name not in {*INTERNAL, "notes"}:  # notes name the first rows
                yield from flatten_result(getattr(value, name), f"{path}.{name}", ids)
    elif isinstance(value, Mapping | list | tuple):
        for key, child in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from flatten_result(child, f"{path}[{key}]", ids)
    elif isinstance(value, float | np.ndarray | pd.Index):
        yield path, np.asarray(value)
    else:
        yield path, np.asarray(str(value))


def sort_by_id(table, ids):
    if "id" not in [*table.index.names, *table.columns]:
        return table
    table = table.sort_values("id", kind="stable")
    if ids is not None:
        row_ids = table["id"] if "id" in table else table.index.get_level_values("id")
        table = table[row_ids.isin(ids)]
    return table.reset_index(drop=not any(table.index.names))


def find_differences(actual, expected):
    """Return the paths at which two results differ."""
    actual, expected = dict(flatten_result(actual)), dict(flatten_result(expected))
    assert actual.keys() == expected.keys()
    return [path for path in expected if not are_equal(actual[path], expected[path])]


def are_equal(first, second):
    if first.shape != second.shape:
        return False
    if {first.dtype.kind, second.dtype.kind} <= set("fi"):
        return np.allclose(first, second, 1e-7, 1e-7, equal_nan=True)
    return list(map(str, first.flat)) == list(map(str, second.flat))
