"""Every public function on equivalent inputs: frequencies, permuted labels, and markup as text."""

import re

import numpy as np
import pytest

import lifecourse as lc
from tests import catalog
from tests.catalog import CALLS, CHANNELS, COSTS, SEQUENCES
from tests.comparison import (
    MARKS,
    are_equal,
    build_context,
    build_table,
    find_differences,
    flatten_result,
    parametrize_calls,
)
from tests.deferred import Covariate, iterate_nodes

pytestmark = MARKS

# These return one row for each input row, or take no weights.
ROW_WISE = ("distances.to_numpy", "strings.", "report.")
# These draw rows, so they agree only in distribution, which their packages' tests check.
RANDOMIZED = ("sequences.sample", "cluster.robustness")
# The paths that describe rows, and not people.
ROW_PATH_PATTERN = r"\.title|\.left_out|\.rows$|\.residuals|^result\[(w|weight)\]$"
MARKUP = r'=$\\oops{$<b>"&'


@pytest.fixture(scope="module")
def frequency_contexts(tmp_path_factory):
    """A context with frequency weights, and one with the rows repeated."""
    table = build_table()
    table["w"] = [1, 1, *np.random.default_rng(1).integers(1, 4, len(table) - 2)]
    table.index = [0, 1, *table.index[2:] * 10]
    repeated = table.loc[table.index.repeat(table["w"])]
    repeated.index += repeated.groupby(level=0).cumcount().to_numpy()
    contexts = (
        build_context(table, tmp_path_factory.mktemp("weighted"), frequency_weights=True),
        build_context(repeated, tmp_path_factory.mktemp("repeated"), weights=None),
    )
    for context in contexts:
        context.values[catalog.SIMULATION_SIZE] = 50
    return contexts


@parametrize_calls([call for call in CALLS if not repr(call).startswith(ROW_WISE + RANDOMIZED)])
def test_frequencies_equal_repeated_rows(call, frequency_contexts):
    ids = frequency_contexts[0].evaluate(SEQUENCES).ids
    weighted, repeated = (
        dict(flatten_result(context.evaluate(call), ids=ids)) for context in frequency_contexts
    )
    paths = [path for path in weighted if not re.search(ROW_PATH_PATTERN, path)]
    assert [path for path in paths if not are_equal(weighted[path], repeated[path])] == []


@pytest.fixture(scope="module")
def label_contexts(tmp_path_factory):
    """A context in row order, and one whose Series, costs and channels are in other orders."""
    table = build_table()
    ordered, permuted = (build_context(table, tmp_path_factory.mktemp("labels")) for _ in range(2))
    permuted_table = table.sample(frac=1, random_state=2)
    sequences = permuted.evaluate(SEQUENCES).with_weights(permuted_table["w"])
    substitution = ordered.evaluate(COSTS).substitution
    second_channel = ordered.evaluate(CHANNELS)["b"]
    ordered.values[COSTS] = lc.costs.custom(substitution)
    permuted.covariate_table = permuted_table
    permuted.values |= {
        SEQUENCES: sequences,
        COSTS: lc.costs.custom(substitution.iloc[[2, 0, 3, 1], ::-1]),
        CHANNELS: lc.Channels({"a": sequences, "b": second_channel[permuted_table.index]}),
    }
    return ordered, permuted


def has_labelled_input(call):
    nodes = list(iterate_nodes(call))
    if catalog.SUBSTITUTION in nodes:  # a plain table, whose order the result retains
        return False
    labelled_inputs = (COSTS, catalog.OM, catalog.DISTANCES, CHANNELS)
    return any(isinstance(node, Covariate) or node in labelled_inputs for node in nodes)


@parametrize_calls(list(filter(has_labelled_input, CALLS)))
def test_series_costs_and_channels_are_joined_by_label(call, label_contexts):
    ordered, permuted = label_contexts
    paths = find_differences(permuted.evaluate(call), ordered.evaluate(call))
    # A cost matrix is stored, and plotted, in the order in which it was provided.
    assert [p for p in paths if not re.search(r"substitution|plot.costs", f"{call}{p}")] == []


@pytest.fixture(scope="module")
def markup_context(tmp_path_factory):
    table = build_table()
    table = table.assign(g=MARKUP + table["g"], h=MARKUP + table["h"], name=MARKUP + table["name"])
    table.index = [0, 1, *(f"{MARKUP}{row}" for row in table.index[2:])]
    labels = {state: f"{MARKUP}{state}" for state in range(3)}
    return build_context(table, tmp_path_factory.mktemp("text"), states=labels)


@parametrize_calls(CALLS)
def test_user_text_is_not_interpreted_as_markup(call, markup_context):
    result = markup_context.evaluate(call)  # a plot that parsed the text as mathtext would raise
    if repr(call).endswith("to_html()"):
        assert "&lt;b&gt;" in result
        assert '<b>"' not in result
    elif hasattr(result, "to_dot"):
        assert not re.search(r'(?<!\\)"&', result.to_dot())
    if type(result).__module__.startswith("lifecourse"):
        assert "<b>" not in result._repr_html_()
    assert "\\$" not in repr(result)
