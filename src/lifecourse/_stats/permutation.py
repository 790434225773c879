"""The driver of all permutation tests."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from lifecourse._core.errors import InputError, LimitError
from lifecourse._core.formatting import format_value, format_values
from lifecourse._core.messages import Argument
from lifecourse._core.runtime.memory import check_memory
from lifecourse._core.runtime.parallel import run_blocks, split_range
from lifecourse._core.typing import AnyArray, BoolArray, FloatArray, IndexArray
from lifecourse._core.validation import validate_count
from lifecourse._sample.design import SampleDesign
from lifecourse._sample.people import People, PerPerson

MAX_CASES = 50_000_000
_BYTES_PER_CASE = 140.0
_MAX_BLOCK_ELEMENTS = 4e6
_TIE_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class PermutationSample:
    """The cases (observations) that a test permutes, in content order.

    A row with a frequency of 3 is three cases, and a row with weight 0 is none.

    Attributes
    ----------
    rows, weights
        Each case's row in the data, and its weight, scaled to a mean of 1.
    unit_indices
        Each case's exchangeable unit: the case itself, or its cluster, which is permuted whole.
    unit_offsets
        The index of each unit's first case.
    strata
        The stratum within which each unit is permuted, in ascending order.
    """

    rows: IndexArray
    weights: FloatArray
    unit_indices: IndexArray
    unit_offsets: IndexArray
    strata: IndexArray

    @classmethod
    def from_people(
        cls,
        people: People,
        keys: Sequence[AnyArray],
        *,
        row_mask: BoolArray | None = None,
        strata: PerPerson = None,
        cluster: PerPerson = None,
    ) -> Self:
        """Return the cases of the rows in `row_mask`, sorted by `keys`.

        `keys` hold everything that the statistic reads: first the outcome, and then the tested
        variables, which must be constant within a cluster. `cluster` replaces the clusters of
        `people.design`.
        """
        design = people.design
        counts = design.get_observation_counts()
        if row_mask is not None:
            counts = counts * row_mask
        _validate_case_count(counts.sum())
        stratum_codes = np.zeros(len(people), np.intp)
        if strata is not None:
            stratum_codes = _encode_complete(people, strata, "strata", counts)
        if cluster is not None:
            design = design.with_clusters(_encode_complete(people, cluster, "cluster", counts))

        cluster_keys = []
        if design.cluster_codes is not None:
            cluster_keys = [design.cluster_codes]
            _validate_constant_in_clusters(people, design, stratum_codes, counts, "strata")
            for key in keys[1:]:
                _validate_constant_in_clusters(people, design, key, counts, "the tested variable")

        person_weights = design.get_person_weights()
        order = np.lexsort((person_weights, *keys[::-1], *cluster_keys, stratum_codes))
        rows = np.repeat(order, counts[order].astype(np.intp))
        if design.cluster_codes is None:
            unit_indices = np.arange(len(rows))
        else:
            unit_indices = np.cumsum(np.diff(design.cluster_codes[rows], prepend=-1) != 0) - 1
        unit_offsets = np.flatnonzero(np.diff(unit_indices, prepend=-1))
        weights = _scale_to_unit_mean(person_weights[rows])
        return cls(rows, weights, unit_indices, unit_offsets, stratum_codes[rows[unit_offsets]])

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, case_mask: BoolArray) -> Self:
        """Return the cases in `case_mask`, with their weights scaled to a mean of 1 again."""
        units, unit_offsets, unit_indices = np.unique(
            self.unit_indices[case_mask], return_index=True, return_inverse=True
        )
        weights = _scale_to_unit_mean(self.weights[case_mask])
        return type(self)(
            self.rows[case_mask], weights, unit_indices, unit_offsets, self.strata[units]
        )

    def limit_block_size(self, block_size: float) -> int:
        """Return `block_size`, reduced so that a block of permutations has a bounded size."""
        return max(1, int(min(block_size, _MAX_BLOCK_ELEMENTS / len(self))))

    def draw_permutations(self, generator: np.random.Generator, count: int) -> IndexArray:
        """Return `count` rows that give, for each case, the case whose covariates it receives."""
        unit_count = len(self.unit_offsets)
        if self.strata[0] == self.strata[-1]:
            donors = np.tile(self.unit_offsets, (count, 1))
            generator.permuted(donors, axis=1, out=donors)
        else:
            sort_keys = self.strata + generator.random((count, unit_count))
            donors = self.unit_offsets[np.argsort(sort_keys, axis=1)]
        return donors if unit_count == len(self) else donors[:, self.unit_indices]


@dataclass(frozen=True, eq=False)
class PermutationDistribution:
    """The observed statistics, and a row of the same statistics for each permutation."""

    observed: FloatArray
    permuted: FloatArray

    @property
    def p_values(self) -> FloatArray:
        """The proportion of permutations, the identity included, with a statistic as large."""
        magnitudes = np.abs(np.where(np.isfinite(self.observed), self.observed, 0))
        thresholds = self.observed - _TIE_TOLERANCE * magnitudes
        proportions = ((self.permuted >= thresholds).sum(axis=0) + 1) / (len(self.permuted) + 1)
        return np.where(np.isnan(self.observed) | (not len(self.permuted)), np.nan, proportions)


def run_permutation_test(
    compute_statistics: Callable[[IndexArray], FloatArray],
    sample: PermutationSample,
    *,
    permutations: int,
    seed: int | Sequence[int],
    serial: bool = False,
    block_size: float = 128,
    early_stop_p_value: float = 1.0,
) -> PermutationDistribution:
    """Evaluate `compute_statistics`, which maps rows of `draw_permutations` to rows of statistics.

    Each block of permutations has its own seed, so the thread count has no effect. Pass `serial`
    if `compute_statistics` uses the threads itself. The remaining blocks are skipped once every
    p-value must exceed `early_stop_p_value`.
    """
    permutations = validate_count("permutations", permutations, minimum=0)
    if isinstance(seed, list | tuple):
        entropy = list(seed)
    else:
        entropy = [validate_count("seed", seed, minimum=0)]

    observed = compute_statistics(np.arange(len(sample))[None])
    check_memory(
        2.0 * observed.nbytes * permutations,
        job=f"Keeping the statistics of {permutations:,} permutations",
        hint=t"Lower {Argument('permutations')}.",
    )
    exceedance_counts = np.ones(observed.shape[1])

    def evaluate_block(block: slice) -> FloatArray:
        if exceedance_counts.min() > early_stop_p_value * (permutations + 1):
            return observed[:0]
        generator = np.random.default_rng([*entropy, block.start])
        values = compute_statistics(sample.draw_permutations(generator, block.stop - block.start))
        exceedance_counts[:] += (values > observed).sum(axis=0)
        return values

    blocks = split_range(permutations, sample.limit_block_size(block_size))
    permuted = run_blocks(evaluate_block, blocks, description="Permuting", serial=serial)
    return PermutationDistribution(observed[0], np.vstack([observed[:0], *permuted]))


def _scale_to_unit_mean(case_weights: FloatArray) -> FloatArray:
    """Scale as sampling weights, since the frequencies have been expanded into cases."""
    return SampleDesign(case_weights, "sampling").scale_weights()


def _validate_case_count(case_count: float) -> None:
    if not case_count:
        raise InputError("No row with a positive weight has a value for the tested variable.")
    if case_count > MAX_CASES:
        raise LimitError(
            f"The frequencies sum to {case_count:,.0f}; a test can permute {MAX_CASES:,} cases.",
            hint=t"If they are sampling weights, omit {Argument('frequency_weights', True)}.",
        )
    check_memory(
        _BYTES_PER_CASE * case_count,
        job=f"Permuting {case_count:,.0f} people",
        hint="Analyse a random sample.",
    )


def _encode_complete(
    people: People, values: PerPerson, parameter: str, counts: FloatArray
) -> IndexArray:
    """Return the codes of `values`, which must not be missing where `counts` is positive."""
    codes = people.group_by(values, parameter).codes
    if (is_missing := (codes < 0) & (counts > 0)).any():
        raise InputError(
            f"{parameter} is missing for id {format_values(people.ids[is_missing])}.",
            hint="Fill it in, or select the other rows.",
        )
    return codes


def _validate_constant_in_clusters(
    people: People, design: SampleDesign, values: AnyArray, counts: FloatArray, subject: str
) -> None:
    """Raise `InputError` if `values`, which the message calls `subject`, vary within a cluster."""
    rows = np.flatnonzero(counts)
    cluster_codes = design.get_unit_codes()[rows]
    row_by_cluster = np.empty(cluster_codes.max() + 1, np.intp)
    row_by_cluster[cluster_codes] = rows
    reference_rows = row_by_cluster[cluster_codes]
    is_different = values[rows] != values[reference_rows]
    if is_different.any():
        index = is_different.argmax()
        raise InputError(
            f"Ids {format_value(people.ids[rows[index]])} and "
            f"{format_value(people.ids[reference_rows[index]])} are in one cluster but differ in "
            f"{subject}, so the cluster cannot be permuted as a unit.",
            hint=t"To permute within clusters, pass them as {Argument('strata')} instead.",
        )
