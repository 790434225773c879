"""Read the state sequence objects that TraMineR's `seqdef` creates (class `stslist`)."""

import numpy as np
import pandas as pd

from lifecourse._core.formatting import format_values
from lifecourse._core.labels import format_label
from lifecourse._parsing.table_metadata import SequenceMetadata, set_sequence_metadata
from lifecourse.io.statistical.r_colors import convert_r_color
from lifecourse.io.statistical.r_columns import get_unused_name
from lifecourse.io.statistical.r_objects import RNode


def convert_stslist(
    cells: pd.DataFrame, ids: pd.Series, node: RNode, notes: list[str]
) -> pd.DataFrame:
    """Return a wide table of ids, weights and states, with a `SequenceMetadata` in its `attrs`.

    Whatever belongs to a person is a column, so that rows can be selected or reordered.
    """
    states = [format_label(state) for state in node.get_attribute_values("alphabet")]
    is_missing = cells.isin(node.get_attribute_values("nr")).to_numpy()
    is_void = cells.isin(node.get_attribute_values("void")).to_numpy()
    state_columns = {
        str(name): column.astype("category").cat.set_categories(states)
        for name, column in cells.items()
    }
    columns = {get_unused_name("id", state_columns): ids}

    weight_column = None
    if weights := node.get_attribute_values("weights"):
        weight_column = get_unused_name("weight", state_columns)
        columns[weight_column] = pd.Series(weights, dtype=np.float64)

    # Missing and void cells are both blank, so a sequence that ends in missing needs its length.
    length_column = None
    lengths = np.where(is_void, 0, np.arange(1, cells.shape[1] + 1)).max(axis=1)
    if is_missing[np.arange(len(cells)), lengths - 1].any():
        length_column = get_unused_name("sequence_length", state_columns)
        columns[length_column] = pd.Series(lengths)

    labels = map(format_label, node.get_attribute_values("labels"))
    table = pd.DataFrame(columns | state_columns, copy=False)
    metadata = SequenceMetadata(
        state_columns=list(state_columns),
        states=states,
        labels=dict(zip(states, labels, strict=False)),
        colors=_convert_palette(states, node, notes),
        weight_column=weight_column,
        length_column=length_column,
    )
    set_sequence_metadata(table, metadata)
    return table


def _convert_palette(states: list[str], node: RNode, notes: list[str]) -> dict[str, str]:
    colors = {}
    unknown_colors = []
    for state, r_color in zip(states, node.get_attribute_values("cpal"), strict=False):
        if color := convert_r_color(str(r_color)):
            colors[state] = color
        else:
            unknown_colors.append(r_color)
    if unknown_colors:
        notes.append(f"Replaced the unknown colours {format_values(unknown_colors)} by defaults.")
    return colors
