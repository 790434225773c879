"""`Typology`, the result of clustering: a type for each person and a medoid for each type."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.document import Document, Table
from lifecourse._core.errors import InputError
from lifecourse._core.files import PathLike, validate_output_path
from lifecourse._core.formatting import format_count, format_people, format_values, truncate_text
from lifecourse._core.messages import Argument
from lifecourse._core.numeric import (
    find_first_maximum,
    rank_with_ties,
    sum_by_code,
    to_proportions,
)
from lifecourse._core.public_api import public
from lifecourse._core.result import Result
from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse._core.validation import validate_count
from lifecourse._sample.people import People
from lifecourse.cluster._prototypes import Prototypes
from lifecourse.cluster._serialization import load_typology, save_typology
from lifecourse.cluster._type_labels import build_type_labels, rename_types
from lifecourse.data.channels import SequenceData
from lifecourse.data.sequences import Sequences
from lifecourse.pairwise.distance_matrix import Distances, validate_distances
from lifecourse.pairwise.reductions.group_sums import compute_group_sums
from lifecourse.pairwise.storage.condensed import CondensedMatrix

VECTORS_PER_MEDOID = 4  # the workspace of finding medoids and of assigning sequences to them
_MAX_SEQUENCE_TEXT_LENGTH = 50


@dataclass(frozen=True, eq=False, repr=False)
class Typology(Result):
    """A partition of people into types. Pass it as `by=` to any statistic or plot.

    Attributes
    ----------
    labels
        Each person's type, by id. Types are numbered from 1, the largest first.
    table
        For each type: its number of `people`, `weight`, weighted `share`, the id of its `medoid`,
        and the members' `mean_distance` to that medoid.
    method
        A description of the clustering method.
    prototypes
        The medoids' sequences and the measure, with which new people are assigned.
    people
        The ids and weights.
    """

    labels: pd.Series
    table: pd.DataFrame
    method: str
    prototypes: Prototypes | None
    people: People

    def __len__(self) -> int:
        return len(self.table)

    @property
    def medoids(self) -> pd.Index:
        """The id of each type's most central person, in the order of the types."""
        return pd.Index(self.table["medoid"])

    @public
    def named(self, names: Mapping[Any, str]) -> Typology:
        """Name the types.

        Parameters
        ----------
        names
            A mapping from current label to name, such as `{1: "Early work"}`. Other types keep
            their labels, as strings.

        Returns
        -------
        Typology
            A copy whose labels are ordered categories.
        """
        labels, table = rename_types(self.labels, self.table, names)
        return replace(self, labels=labels, table=table)

    @public
    def assign(self, seqs: SequenceData, *, threads: int | None = None) -> pd.Series:
        """Assign each person to the type of the nearest medoid, by the original measure.

        For PAM this reproduces `labels` on the original data. A hierarchical type need not consist
        of the people nearest to its medoid, so a few may differ.

        Parameters
        ----------
        seqs
            Sequences, or channels, with the states of the typology.
        threads
            The maximum number of threads.

        Returns
        -------
        pandas.Series
            Each person's type, by id. It is missing for a person with no observed state.
        """
        if self.prototypes is None:
            raise InputError(
                "This typology came from a supplied matrix, so it has no sequences.",
                hint="Cluster the result of lc.distances(seqs, measure).",
            )
        type_indices = self.prototypes.find_nearest(seqs)
        labels = build_type_labels(type_indices, self.table.index, seqs.people.ids)
        if isinstance(seqs, Sequences) and seqs.is_unobserved.any():
            return labels.convert_dtypes().mask(seqs.is_unobserved)
        return labels

    @public
    def save(self, path: PathLike) -> None:
        """Write the typology as JSON: ids, labels, weights, the measure and the medoids' sequences.

        Parameters
        ----------
        path
            The output file, which is replaced atomically.
        """
        validate_output_path(path)
        save_typology(path, vars(self))

    @classmethod
    @public
    def load(cls, path: PathLike) -> Typology:
        """Read a saved typology.

        Parameters
        ----------
        path
            A file that `save` wrote.

        Returns
        -------
        Typology
            The typology, which can `assign` new people.
        """
        return cls(**load_typology(path))

    def to_document(self) -> Document:
        """Return the table of types, with the sequence of each medoid."""
        table = self.table
        if self.prototypes and isinstance(self.prototypes.sequences, Sequences):
            texts = self.prototypes.sequences.to_strings(form="spells")
            table = table.assign(
                sequence=[truncate_text(text, _MAX_SEQUENCE_TEXT_LENGTH) for text in texts]
            )
        people = format_people(int(self.table["people"].sum()))  # a loaded file may have no ids
        column_formats: Mapping[Any, str] = {"weight": ".2f", "medoid": ""}
        return Document(
            f"Typology: {people} in {format_count(len(self), 'type')}, by {self.method}",
            [Table("table", table, float_format=".3f", column_formats=column_formats)],
        )


def validate_clusterable(d: Distances) -> None:
    """Raise `InputError` for people with no observed state, who would form or distort a type."""
    validate_distances(d)
    if isinstance(d.sequences, Sequences) and d.sequences.is_unobserved.any():
        unobserved_ids = d.ids[d.sequences.is_unobserved]
        raise InputError(
            f"Id {format_values(unobserved_ids)} has no observed state, and so can have no type.",
            hint="Compute the distances of seqs.filter(min_observed=1).",
        )


def count_weighted_sequences(d: Distances) -> int:
    """Return the number of unique sequences with a positive weight, which is the maximum k."""
    return int(np.count_nonzero(d.unique_weights))


def validate_cluster_count(k: object, sequence_count: int, *, minimum: int = 1) -> int:
    """Return `k` as an integer, or raise `InputError` if it exceeds `sequence_count`."""
    k = validate_count("k", k, minimum=minimum)
    if k > sequence_count:
        raise InputError(
            f"Cannot make {k} clusters: the data hold only "
            f"{format_count(sequence_count, 'distinct sequence')} with a positive weight.",
            hint=t"Lower {Argument('k')} to at most {sequence_count}.",
        )
    return k


def find_medoids(matrix: CondensedMatrix, weights: FloatArray, groups: IndexArray) -> IndexArray:
    """Return, for each group, the member with the minimum weighted distance to the others."""
    within_sums = compute_group_sums(matrix, weights, groups)[0][groups, np.arange(len(groups))]
    medoids = np.empty(groups.max() + 1, np.intp)
    for group in range(len(medoids)):
        members = np.flatnonzero((groups == group) & (weights > 0))
        medoids[group] = members[find_first_maximum(-within_sums[members])]
    return medoids


def build_typology(
    d: Distances,
    groups: IndexArray,
    medoids: IndexArray,
    method: str,
    *,
    by_appearance: bool = False,
    medoid_distances: FloatArray | None = None,
) -> Typology:
    """Return the typology with each unique sequence in `groups`, and a medoid for each group.

    Types are numbered by descending weight, or if `by_appearance` by their first row.
    `medoid_distances`, from each unique sequence to its medoid, avoids a read of the matrix.
    """
    type_count = len(medoids)
    group_weights = np.bincount(groups, d.unique_weights, type_count)
    if by_appearance:
        order = pd.unique(groups[d.of_row])
    else:
        order = np.lexsort((medoids, rank_with_ties(-group_weights)))
    type_indices = np.argsort(order)[groups[d.of_row]]
    if medoid_distances is None:
        medoid_distances = d.pairs.get_rows(medoids)[groups, np.arange(len(groups))]
    distance_sums = np.bincount(groups, d.unique_weights * medoid_distances, type_count)
    medoid_rows = d.people.find_representative_rows(d.of_row, medoids[order])
    table = pd.DataFrame(
        {
            "people": d.people.design.count_people_by_code(type_indices, type_count),
            "weight": sum_by_code(type_indices, d.people.weights, type_count),
            "share": to_proportions(group_weights)[order],
            "medoid": d.ids[medoid_rows],
            "mean_distance": (distance_sums / group_weights)[order],
        },
        pd.RangeIndex(1, type_count + 1, name="cluster"),
    )
    return Typology(
        labels=build_type_labels(type_indices, table.index, d.ids),
        table=table,
        method=method,
        prototypes=Prototypes.from_distances(d, medoid_rows),
        people=d.people.drop_covariates(),
    )
