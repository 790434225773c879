"""`distances`, which applies a measure to sequences and chooses where the result is stored."""

import os
from typing import Any

import numpy as np
import pandas as pd

from lifecourse._core.errors import InputError, warn
from lifecourse._core.files import PathLike
from lifecourse._core.formatting import format_values
from lifecourse._core.messages import Argument
from lifecourse._core.public_api import public
from lifecourse._core.runtime.memory import fits_in_memory
from lifecourse._core.typing import FloatArray
from lifecourse._core.validation import validate_type
from lifecourse._sample.people import PerPerson
from lifecourse.data.channels import Channels, SequenceData
from lifecourse.data.sequences import Sequences, validate_sequences
from lifecourse.measures._base import Measure
from lifecourse.pairwise.batch import build_batch
from lifecourse.pairwise.distance_matrix import Distances, ReferenceDistances
from lifecourse.pairwise.execution.dask import validate_client
from lifecourse.pairwise.normalization import Normalization, resolve_normalization
from lifecourse.pairwise.references import (
    MOST_FREQUENT,
    find_modes_by_group,
    resolve_references,
    take_unweighted_rows,
)
from lifecourse.pairwise.storage.base import PairStore
from lifecourse.pairwise.storage.disk import open_store
from lifecourse.pairwise.storage.lazy import LazyMatrix


@public
def distances(
    seqs: SequenceData,
    measure: Measure,
    *,
    to: Any = None,
    within: PerPerson = None,
    normalize: Normalization | bool | None = None,
    store: bool | PathLike | None = None,
    client: Any = None,
    threads: int | None = None,
) -> Distances:
    """Compute the distance between every two sequences, or from each to a reference.

    Each distinct sequence is compared once. All pairs of n distinct sequences take 4 n² bytes.
    In R: `seqdist`.

    Parameters
    ----------
    seqs
        `Sequences`, or `Channels` for a multichannel measure.
    measure
        One of `lc.measures`.
    to
        "most_frequent"; an id or a list of ids; an ideal type such as "school:24 work:48" or
        "A-A-B"; or a second set of sequences. The result has a column for each.
    within
        With `to="most_frequent"`, compare each person with the most frequent of their own group.
    normalize
        With m the largest distance that two lengths allow: "max_distance" is d / m; "yujian_bo"
        is 2d / (m + d); "geometric_mean" is Elzinga's; "max_length" divides by the longer length
        times the indel; and "auto" is TraMineR's choice among these for the measure. "longer"
        divides by the longer length alone, as SADI and early TraMineR do, and "longest" by the
        longest in the data, as SQ does.
    store
        Where all pairs are stored. True stores them in memory. A directory stores them on disk: the
        same call then resumes an interrupted run, or verifies and opens a finished one. False
        stores none, and methods compute them block by block. By default they are stored in memory
        if they fit in the `memory_budget`, and otherwise not stored.
    client
        A `dask.distributed.Client`, whose workers then compute the blocks.
    threads
        The number of threads; by default, one for each core. The result does not depend on it.

    Returns
    -------
    Distances
        The distances, with the ids, weights and covariates of `seqs`.

    Examples
    --------
    >>> import lifecourse as lc
    >>> seqs = lc.from_strings(["A-A-B", "A-B-B", "B-B"])
    >>> lc.distances(seqs, lc.measures.LCS()).to_numpy()
    array([[0., 2., 3.],
           [2., 0., 1.],
           [3., 1., 0.]])
    """
    validate_type("measure", measure, Measure, "a call such as lc.measures.OM(costs)")
    validate_measure_input(seqs, measure)
    normalization = resolve_normalization(normalize, measure)
    _validate_options(measure, to, within, store)
    validate_client(client)
    measure = measure.fitted(seqs)
    inverse_indices = seqs.distinct.inverse_indices
    matrix: PairStore | ReferenceDistances
    if to is None:
        _warn_if_unobserved(seqs)
        lazy_matrix = LazyMatrix.from_batch(build_batch(seqs), measure, normalization, client)
        matrix = _apply_storage(lazy_matrix, store)
    elif within is None:
        references = resolve_references(seqs, to)
        values = compute_cross_distances(seqs, references, measure, normalization, client)
        matrix = ReferenceDistances(
            values, references.distinct.inverse_indices, references.people.ids
        )
    else:
        values = _compute_distances_to_group_modes(seqs, within, measure, normalization, client)
        matrix = ReferenceDistances(
            values[:, None], np.zeros(1, np.intp), pd.Index([MOST_FREQUENT])
        )
        inverse_indices = np.arange(len(values))  # equal sequences may be in different groups
    return Distances(matrix, inverse_indices, seqs.people, seqs, measure, normalization)


def compute_cross_distances(
    seqs: SequenceData,
    references: SequenceData,
    measure: Measure,
    normalization: str | None,
    client: Any = None,
) -> FloatArray:
    """Return the distances from each unique sequence of `seqs` to each of `references`."""
    matrix = LazyMatrix.from_batch(build_batch(seqs, references), measure, normalization, client)
    rows, columns = np.split(np.arange(matrix.row_count), [len(seqs.distinct)])
    return matrix.get_rows(rows, columns)


def validate_measure_input(seqs: object, measure: Measure) -> None:
    """Raise `InputError` unless `seqs` has the type, `Sequences` or `Channels`, of `measure`."""
    if measure.is_multichannel:
        validate_type("seqs", seqs, Channels, "lc.Channels({'work': ..., 'family': ...})")
    elif isinstance(seqs, Channels):
        raise InputError(
            f"{type(measure).__name__} compares one sequence for each person.",
            hint="For channels, use measures.SummedCosts or SummedDistances, or compare "
            "channels.combine().",
        )
    else:
        validate_sequences(seqs)


def _validate_options(measure: Measure, to: Any, within: PerPerson, store: object) -> None:
    if within is not None and not (isinstance(to, str) and to == MOST_FREQUENT):
        raise InputError(t"{Argument('within')} works only with {Argument('to', MOST_FREQUENT)}.")
    if to is not None and store is not None:
        raise InputError(
            t"{Argument('store')} applies to all pairs.",
            hint=t"Leave it out with {Argument('to')}.",
        )
    if not isinstance(store, bool | str | os.PathLike | None):
        raise InputError(t"{Argument('store', store)} must be True, False or a directory.")
    if to is None and not measure.is_distance:
        raise InputError(f"{measure} is a similarity.", hint="For all pairs, pass to=seqs.")


def _warn_if_unobserved(seqs: SequenceData) -> None:
    if isinstance(seqs, Sequences) and seqs.is_unobserved.any():
        warn(
            f"Id {format_values(seqs.ids[seqs.is_unobserved])} has no observed state, and so is "
            "far from all other sequences. Leave such people out with seqs.filter(min_observed=1)."
        )


def _apply_storage(matrix: LazyMatrix, store: bool | PathLike | None) -> PairStore:
    """Return the matrix on disk, in memory or still lazy, as the argument `store` specifies."""
    if isinstance(store, str | os.PathLike):
        return open_store(matrix, store)
    if store is None:
        store = fits_in_memory(matrix.pending_bytes)
    if store:
        return matrix.materialize()
    matrix.validate()
    return matrix


def _compute_distances_to_group_modes(
    seqs: SequenceData, within: PerPerson, measure: Measure, normalization: str | None, client: Any
) -> FloatArray:
    """Return each person's distance to the most frequent sequence of their group."""
    groups = seqs.people.group_by(within, "within")
    if groups.missing_count:
        missing_ids = format_values(seqs.people.ids[groups.codes < 0])
        raise InputError(
            t"{Argument('within')} is missing for id {missing_ids}.", hint="Leave these people out."
        )
    modes, group_columns = np.unique(find_modes_by_group(seqs, groups.codes), return_inverse=True)
    references = take_unweighted_rows(seqs, seqs.distinct.representative_rows[modes])
    values = compute_cross_distances(seqs, references, measure, normalization, client)
    return np.asarray(values[seqs.distinct.inverse_indices, group_columns[groups.codes]])
