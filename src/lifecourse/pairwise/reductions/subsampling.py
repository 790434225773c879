"""Weighted samples for estimates, and the rule for when to estimate in place of using all pairs."""

from dataclasses import dataclass, replace

import numpy as np

from lifecourse._core.typing import FloatArray, IndexArray
from lifecourse._core.validation import validate_choice
from lifecourse.pairwise.distance_matrix import Distances
from lifecourse.pairwise.storage.condensed import count_pairs
from lifecourse.pairwise.storage.lazy import LazyMatrix

# Work is counted in cells of an alignment table, whatever the measure. These constants decide
# which results are estimates, so they must not be tuned when a kernel becomes faster or slower.
MAX_EXACT_CELLS = 1.45e13  # 74,000 unique sequences of 72 positions
_MAX_COUNTED_LENGTH = 500  # so that 10,000 sequences of any length are within the limit
_OVERHEAD_CELLS_PER_PAIR = 48
_CELLS_PER_PERMUTED_PAIR = 2.4
_MIN_COUNTED_PERMUTATIONS = 16


def should_compute_exactly(
    d: Distances, exact: bool | None, *, case_count: int = 0, permutation_count: int = 0
) -> bool:
    """Return `exact` if it is set; otherwise whether `d` is stored or small enough to stream.

    The default depends only on the number of unique sequences, their maximum length and, for a test
    that visits every pair of cases in each permutation, `case_count` and `permutation_count`.
    """
    validate_choice("exact", exact, (None, True, False))
    source = d.source
    if exact is not None or not isinstance(source, LazyMatrix):
        return exact is not False
    length = min(source.batch.max_length, _MAX_COUNTED_LENGTH)
    distance_cells = count_pairs(source.row_count) * (length**2 + _OVERHEAD_CELLS_PER_PAIR)
    permuted_pairs = count_pairs(case_count) * max(permutation_count, _MIN_COUNTED_PERMUTATIONS)
    return distance_cells + _CELLS_PER_PERMUTED_PAIR * permuted_pairs <= MAX_EXACT_CELLS


@dataclass(frozen=True, eq=False)
class WeightedSampler:
    """Inverse-transform sampling of rows, in proportion to their weights.

    Rows are sorted by group, sequence and weight, so that samples depend neither on row order nor
    on the scale of the weights.

    Attributes
    ----------
    rows, groups, frequencies
        The sorted rows, their groups, and the number of people that each represents.
    cumulative_weights
        The proportion of the total weight before each row, followed by 1.
    """

    rows: IndexArray
    groups: IndexArray
    frequencies: FloatArray
    cumulative_weights: FloatArray

    @classmethod
    def from_distances(cls, d: Distances, groups: IndexArray | None = None) -> WeightedSampler:
        """Return a sampler of the rows that have a positive weight and a group other than -1."""
        if groups is None:
            groups = np.zeros(len(d), np.intp)
        weights = d.people.weights
        rows = np.flatnonzero((groups >= 0) & (weights > 0))
        sort_keys = groups[rows] * d.source.row_count + d.of_row[rows]
        rows = rows[np.lexsort((weights[rows], sort_keys))]
        cumulative_weights = np.append(0, weights[rows].cumsum())
        frequencies = d.people.design.get_observation_counts()[rows]
        return cls(rows, groups[rows], frequencies, cumulative_weights / cumulative_weights[-1])

    def get_rows_at(self, quantiles: FloatArray) -> IndexArray:
        """Return the row at each of `quantiles`, from 0 to 1, of the cumulative weight."""
        return self.rows[self._find_ranks(quantiles)]

    def get_people_at(self, quantiles: FloatArray) -> FloatArray:
        """Return a number that identifies the person at each quantile; frequency 3 is 3 people."""
        ranks = self._find_ranks(quantiles)
        start, stop = self.cumulative_weights[ranks], self.cumulative_weights[ranks + 1]
        remaining_counts = np.ceil(self.frequencies[ranks] * (stop - quantiles) / (stop - start))
        return np.asarray(self.frequencies.cumsum()[ranks] - remaining_counts)

    def get_group_boundaries(self) -> FloatArray:
        """Return the quantile at which each non-empty group starts, followed by 1."""
        starts = np.flatnonzero(np.diff(self.groups, prepend=-1))
        return self.cumulative_weights[np.append(starts, -1)]

    def _find_ranks(self, quantiles: FloatArray) -> IndexArray:
        ranks = np.searchsorted(self.cumulative_weights, quantiles, side="right") - 1
        return np.asarray(np.minimum(ranks, len(self.rows) - 1))


def build_sample_distances(d: Distances, sampled_rows: IndexArray) -> tuple[Distances, IndexArray]:
    """Return a sample's distances in memory, with repeats as frequencies, and its rows in `d`."""
    rows, frequencies = np.unique(sampled_rows, return_counts=True)
    population = replace(d, people=d.people.drop_covariates(), sequences=None)
    sample = population.take(rows, materialize=True)
    return replace(sample, people=sample.people.with_weights(frequencies, frequencies=True)), rows


def compute_mean_and_error(estimates: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the mean of independent `estimates`, one in each row, and its standard error."""
    return estimates.mean(axis=0), estimates.std(axis=0, ddof=1) / np.sqrt(len(estimates))
