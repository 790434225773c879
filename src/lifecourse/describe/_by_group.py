"""Split sequences by group, and concatenate the tables of the groups."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lifecourse._core.ragged import build_offsets
from lifecourse._core.typing import IndexArray
from lifecourse._sample.groups import validate_group_count
from lifecourse._sample.people import People, PerPerson
from lifecourse.data.alphabet import MISSING
from lifecourse.data.sequences import Sequences, validate_sequences

_MAX_GROUP_COUNT = 10_000


@dataclass(frozen=True, eq=False)
class GroupedSequences:
    """The sequences of each group, by label. Without `by`, the only label and `name` are None."""

    name: Hashable
    subsets: dict[Hashable, Sequences]


def get_group_rows(
    people: People, by: PerPerson, max_group_count: int = _MAX_GROUP_COUNT
) -> tuple[Hashable, dict[Hashable, IndexArray]]:
    """Return the name of the variable `by`, and the rows of each group with a positive weight.

    Rows in which `by` is missing form a last group, labelled `MISSING`.
    """
    if by is None:
        return None, {None: np.arange(len(people))}
    groups = people.group_by(by)
    validate_group_count(groups.name, len(groups.labels), max_group_count)
    codes = np.where(groups.codes < 0, len(groups.labels), groups.codes)
    group_rows = np.split(np.argsort(codes, kind="stable"), build_offsets(np.bincount(codes))[1:-1])
    return groups.name, {
        label: rows
        for label, rows in zip([*groups.labels, MISSING], group_rows, strict=False)
        if people.weights[rows].any()
    }


def split_by_group(
    seqs: Sequences, by: PerPerson, *, max_group_count: int = _MAX_GROUP_COUNT
) -> GroupedSequences:
    """Return the sequences of each group that `get_group_rows` finds."""
    validate_sequences(seqs)
    if by is None:
        return GroupedSequences(None, {None: seqs})
    name, rows_by_label = get_group_rows(seqs.people, by, max_group_count)
    return GroupedSequences(name, {label: seqs.take(rows) for label, rows in rows_by_label.items()})


def tabulate_by_group(
    seqs: Sequences, by: PerPerson, build_table: Callable[[Sequences], pd.DataFrame]
) -> pd.DataFrame:
    """Apply `build_table` to the sequences of each group, and concatenate the tables."""
    groups = split_by_group(seqs, by)
    tables = {label: build_table(subset) for label, subset in groups.subsets.items()}
    return concat_group_tables(groups.name, tables)


def concat_group_tables(name: Hashable, tables: dict[Hashable, pd.DataFrame]) -> pd.DataFrame:
    """Concatenate `tables` under an outer index level `name`, or return the only table."""
    if name is None:
        return tables[None]
    combined = pd.concat(list(tables.values()))
    row_counts = [len(table) for table in tables.values()]
    labels = pd.Index(list(tables), name=name, tupleize_cols=False).repeat(row_counts)
    levels = [labels, *map(combined.index.get_level_values, range(combined.index.nlevels))]
    # The levels stay unsorted, since `MISSING` cannot be compared with other labels.
    codes, uniques = zip(*map(pd.factorize, levels), strict=True)
    index = pd.MultiIndex(list(uniques), list(codes), names=[level.name for level in levels])
    return combined.set_axis(index)


def get_reported_states(seqs: Sequences, missing: bool) -> pd.Index:
    """Return the states of a table, including the missing state if `missing` and if it occurs."""
    validate_sequences(seqs)
    return seqs.alphabet.to_index(missing=missing and seqs.has_missing)
