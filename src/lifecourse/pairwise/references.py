"""The reference sequences that the argument `to` of `distances` selects."""

from typing import Any

import numpy as np

from lifecourse._core.errors import InputError
from lifecourse._core.labels import to_list
from lifecourse._core.messages import Argument
from lifecourse._core.numeric import find_first_maximum, sum_by_code
from lifecourse._core.typing import IndexArray
from lifecourse.data.channels import Channels, SequenceData
from lifecourse.data.constructors.strings import parse_sequence
from lifecourse.data.sequences import Sequences
from lifecourse.data.transforms.recoding import harmonize_states

MOST_FREQUENT = "most_frequent"


def resolve_references(data: SequenceData, to: Any) -> SequenceData:
    """Return the sequences that `to` denotes: a second set, ids, the mode or an ideal type."""
    if isinstance(to, Sequences) and isinstance(data, Sequences):
        return harmonize_states(to, data.alphabet)
    if isinstance(to, Sequences | Channels):
        return to
    if isinstance(to, str) and to == MOST_FREQUENT:
        modal_index = find_first_maximum(data.distinct.weights)
        rows = data.people.find_representative_rows(data.distinct.inverse_indices, [modal_index])
        return take_unweighted_rows(data, rows)
    try:
        return take_unweighted_rows(data, data.people.get_row_indices(to_list(to), "to"))
    except InputError:
        if not isinstance(to, str) or isinstance(data, Channels):
            raise
    try:
        return parse_sequence(to, data.alphabet)
    except InputError as error:
        raise InputError(
            t"{Argument('to', to)} is not an id, {MOST_FREQUENT!r}, or a sequence of these states. "
            t"{error.message}"
        ) from None


def find_modes_by_group(data: SequenceData, groups: IndexArray) -> IndexArray:
    """Return, for each group, the index of the unique sequence with the largest weight in it."""
    unique_count = len(data.distinct)
    cells, cell_indices = np.unique(
        groups * unique_count + data.distinct.inverse_indices, return_inverse=True
    )
    cell_weights = sum_by_code(cell_indices, data.people.weights, len(cells))
    group_starts = np.flatnonzero(np.diff(cells // unique_count)) + 1
    by_group = zip(
        np.split(cells % unique_count, group_starts),
        np.split(cell_weights, group_starts),
        strict=True,
    )
    return np.array([indices[find_first_maximum(weights)] for indices, weights in by_group])


def take_unweighted_rows(data: SequenceData, rows: IndexArray) -> SequenceData:
    """Return the people at `rows` without their weights, since a reference may have weight 0."""
    return data.with_weights(None).take(rows)
