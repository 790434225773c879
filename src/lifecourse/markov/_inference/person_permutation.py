"""Test that groups have equal transition probabilities, by permuting people between the groups.

One person's observations are correlated, and a long spell of a person with a large weight dominates
the effective size of a group, so a test that permutes single observations rejects too often.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from lifecourse._core.runtime.jit import kernel
from lifecourse._core.runtime.parallel import run_blocks, split_range
from lifecourse._core.typing import AnyArray, FloatArray, IndexArray
from lifecourse._stats.contingency import compute_g_squared
from lifecourse._stats.permutation import PermutationSample, run_permutation_test
from lifecourse.data.sequences import Sequences
from lifecourse.markov._chain.contexts import ContextArray
from lifecourse.markov._chain.sequence_counts import count_transitions_by_sequence
from lifecourse.markov._inference.hypergeometric import sample_tables
from lifecourse.markov._inference.tail_approximation import (
    compute_tail_probabilities,
    compute_tie_tolerance,
    estimate_cumulants,
)
from lifecourse.markov._observations import BLOCK_CELLS

_OPERATION_BUDGET = 20_000_000
_MIN_DRAWS = 60
_MAX_DRAWS = 4000
_MIN_BORDERLINE_DRAWS = 500  # for a p-value within _BORDERLINE_RANGE
_BORDERLINE_RANGE = (1e-4, 0.25)
_CELL_COST = 8  # the time of one table cell, relative to one matrix entry or one person

type _NullSampler = Callable[[int, list[int]], tuple[FloatArray, FloatArray]]
"""Maps a number of draws and a seed to the observed and the permuted statistics, by context."""


@dataclass(frozen=True, eq=False)
class _SequenceContributions:
    """What each unique sequence (rows) adds to the table of its group.

    Attributes
    ----------
    counts
        A column for each cell that occurs, which is a context and a next state.
    null_variances
        A column for each context. For n observations it holds n + r n (n − 1), where r is the
        intraclass correlation of one person's observations.
    context_offsets, cell_contexts
        The first cell of each context, and the context of each cell.
    """

    counts: sparse.csr_array
    null_variances: sparse.csr_array
    context_offsets: IndexArray
    cell_contexts: IndexArray

    @classmethod
    def from_counts(
        cls, counts: sparse.csr_array, multiplicity: FloatArray, state_count: int
    ) -> Self:
        """Estimate the correlations from `counts`, with `state_count` columns for each context."""
        cells = np.flatnonzero(multiplicity @ counts)
        counts = counts[:, cells]
        cell_contexts = cells // state_count
        context_offsets = np.flatnonzero(np.diff(cell_contexts, prepend=-1))
        indicator = sparse.csr_array(
            (np.ones(len(cells)), cell_contexts, np.arange(len(cells) + 1))
        )
        visits = counts @ indicator
        visit_sums = multiplicity @ visits
        squared_visit_sums = multiplicity @ visits.power(2)
        probabilities = multiplicity @ counts / visit_sums[cell_contexts]
        concentration = probabilities**2 @ indicator
        # The moment estimator compares Σ (count − visits · probability)² with its expected values
        # under independence and under perfect correlation.
        cross_terms = multiplicity @ visits.multiply(counts @ (indicator * probabilities[:, None]))
        squared_counts = multiplicity @ counts.power(2) @ indicator
        squared_residuals = squared_counts - 2 * cross_terms + concentration * squared_visit_sums
        excess = squared_residuals - (1 - concentration) * visit_sums
        max_excess = (1 - concentration) * (squared_visit_sums - visit_sums)
        correlations = np.divide(
            excess, max_excess, out=np.zeros(len(excess)), where=max_excess > 0
        ).clip(0, 1)
        visits.data *= 1 + correlations[visits.indices] * (visits.data - 1)
        return cls(counts, visits, context_offsets, cell_contexts)

    def compute_statistics(self, counts: FloatArray, null_variances: FloatArray) -> FloatArray:
        """Return G² by draw and context, from sums by draw and group, at their effective sizes."""
        totals = self.sum_by_context(counts)
        scale = totals / np.where(null_variances > 0, null_variances, 1)
        observed = counts * scale[..., self.cell_contexts]
        effective_sizes = totals * scale
        pooled_sizes = effective_sizes.sum(axis=1, keepdims=True)
        group_proportions = effective_sizes / np.where(pooled_sizes > 0, pooled_sizes, 1)
        expected = group_proportions[..., self.cell_contexts] * observed.sum(axis=1, keepdims=True)
        return self.sum_by_context(compute_g_squared(observed, expected, axis=1))

    def sum_by_context(self, values: FloatArray) -> FloatArray:
        """Sum the cells of each context along the last axis."""
        return np.add.reduceat(values, self.context_offsets, axis=-1)


def compute_permutation_p_values(
    seqs: Sequences, groups: IndexArray, contexts: ContextArray, *, seed: int
) -> tuple[FloatArray, float]:
    """Return the p-value of each of `contexts`, and of their total. Group -1 is excluded."""
    unique = seqs.distinct
    design = seqs.people.design
    state_count = len(seqs.alphabet)
    frequencies = design.get_observation_counts() * (groups >= 0)
    multiplicity = np.bincount(unique.inverse_indices, frequencies).astype(float)
    sequence_indices = (np.cumsum(multiplicity > 0) - 1)[unique.inverse_indices]
    selected = np.flatnonzero(multiplicity)
    multiplicity = multiplicity[selected]
    blocks = count_transitions_by_sequence(
        unique.codes[selected], contexts, state_count, contexts.shape[1] - 1
    )
    contributions = _SequenceContributions.from_counts(
        sparse.vstack(blocks, "csr"), multiplicity, state_count
    )

    group_count = int(groups.max()) + 1
    entry_count = contributions.counts.nnz
    draw_cost: float = entry_count + _CELL_COST * group_count * len(contributions.cell_contexts)
    table_cost = _CELL_COST * len(selected) * group_count
    if not design.has_sampling_weights and frequencies.sum() > table_cost:
        coordinates = (groups.clip(0), sequence_indices.clip(0))
        table = sparse.coo_array((frequencies, coordinates)).toarray()
        draw_cost += table_cost
        sample_null = _build_table_sampler(contributions, table, 4 * BLOCK_CELLS / draw_cost)
    else:
        sample = PermutationSample.from_people(
            seqs.people, [sequence_indices, groups], row_mask=groups >= 0
        )
        draw_cost += len(sample) * entry_count / len(selected)
        sample_null = _build_person_sampler(
            contributions,
            sample,
            sequence_indices[sample.rows],
            groups[sample.rows],
            4 * BLOCK_CELLS / draw_cost,
        )

    draw_count = int(np.clip(_OPERATION_BUDGET / draw_cost, _MIN_DRAWS, _MAX_DRAWS))
    observation_counts = contributions.sum_by_context(multiplicity @ contributions.counts)
    observed, draws = sample_null(draw_count, [seed, 0])
    p_values = _compute_p_values(observed, draws, observation_counts)
    is_borderline = _BORDERLINE_RANGE[0] < p_values[-1] < _BORDERLINE_RANGE[1]
    if is_borderline and draw_count < _MIN_BORDERLINE_DRAWS:
        _, extra_draws = sample_null(_MIN_BORDERLINE_DRAWS - draw_count, [seed, 1])
        p_values = _compute_p_values(observed, np.vstack([draws, extra_draws]), observation_counts)
    return p_values[:-1], float(p_values[-1])


def _compute_p_values(
    observed: FloatArray, draws: FloatArray, observation_counts: FloatArray
) -> FloatArray:
    """Return the p-value of each context, followed by that of the total."""
    statistics = np.append(observed, observed.sum())
    draws = np.vstack([draws.T, draws.sum(axis=1)])
    observation_counts = np.append(observation_counts, observation_counts.sum())
    tolerance = compute_tie_tolerance(statistics, observation_counts)
    return compute_tail_probabilities(statistics, tolerance, draws, estimate_cumulants(draws))


def _build_table_sampler(
    contributions: _SequenceContributions, table: FloatArray, block_size: float
) -> _NullSampler:
    """Sample the `table` of people by group and unique sequence, conditional on its margins.

    The distribution is that of permuting people, but the cost does not depend on their number.
    """
    group_sizes = table.sum(axis=1).astype(np.int64)
    multiplicity = table.sum(axis=0).astype(np.int64)

    def compute_statistics(tables: FloatArray) -> FloatArray:
        rows = tables.reshape(-1, len(multiplicity))
        shape = (len(tables), len(group_sizes), -1)
        counts = (rows @ contributions.counts).reshape(shape)
        null_variances = (rows @ contributions.null_variances).reshape(shape)
        return contributions.compute_statistics(counts, null_variances)

    def sample_null(draw_count: int, entropy: list[int]) -> tuple[FloatArray, FloatArray]:
        def sample_block(block: slice) -> FloatArray:
            table_count = block.stop - block.start
            tables = sample_tables(group_sizes, multiplicity, table_count, [*entropy, block.start])
            return compute_statistics(tables)

        blocks = split_range(draw_count, block_size)
        draws = run_blocks(sample_block, blocks, description="Permuting")
        return compute_statistics(table[None])[0], np.vstack(draws)

    return sample_null


def _build_person_sampler(
    contributions: _SequenceContributions,
    sample: PermutationSample,
    sequence_indices: IndexArray,
    groups: IndexArray,
    block_size: float,
) -> _NullSampler:
    """Permute the `groups` of the people in `sample`, with the shared permutation driver.

    A weight may depend on the sequence, so it stays with the sequence. It may also depend on the
    group, so it is divided by the group's geometric mean, to which G² is invariant.
    """
    log_weights = np.log(sample.weights)
    group_sizes = np.bincount(groups)
    mean_log_weights = np.bincount(groups, log_weights) / group_sizes.clip(1)
    weights = np.exp(log_weights - mean_log_weights[groups])
    squared_weights = weights**2

    def sum_by_group(
        matrix: sparse.csr_array, permuted_groups: IndexArray, row_weights: FloatArray
    ) -> FloatArray:
        sums = np.zeros((len(permuted_groups), len(group_sizes), matrix.shape[1]))
        arrays = (matrix.indptr, matrix.indices, matrix.data)
        _accumulate_group_sums(arrays, sequence_indices, permuted_groups, row_weights, sums)
        return sums

    def compute_statistics(permutations: IndexArray) -> FloatArray:
        permuted_groups = groups[permutations]
        return contributions.compute_statistics(
            sum_by_group(contributions.counts, permuted_groups, weights),
            sum_by_group(contributions.null_variances, permuted_groups, squared_weights),
        )

    def sample_null(draw_count: int, entropy: list[int]) -> tuple[FloatArray, FloatArray]:
        distribution = run_permutation_test(
            compute_statistics, sample, permutations=draw_count, seed=entropy, block_size=block_size
        )
        return distribution.observed, distribution.permuted

    return sample_null


@kernel
def _accumulate_group_sums(
    matrix: tuple[AnyArray, AnyArray, FloatArray],
    sequence_indices: IndexArray,
    groups: IndexArray,
    weights: FloatArray,
    sums: FloatArray,
) -> None:
    """For each draw, add each person's weighted row of a CSR matrix to the person's group."""
    offsets, columns, values = matrix
    for draw in range(len(groups)):
        for person in range(len(sequence_indices)):
            group_sums = sums[draw, groups[draw, person]]
            weight = weights[person]
            row = sequence_indices[person]
            for entry in range(offsets[row], offsets[row + 1]):
                group_sums[columns[entry]] += weight * values[entry]
