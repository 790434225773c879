"""Substitution costs trained iteratively on the alignments that they produce, as in SALTT."""

from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from lifecourse._core.errors import InputError, warn
from lifecourse._core.formatting import format_value
from lifecourse._core.messages import Argument
from lifecourse._core.public_api import public
from lifecourse._core.runtime.jit import kernel
from lifecourse._core.runtime.parallel import run_blocks, split_range
from lifecourse._core.typing import AnyArray, FloatArray, IndexArray
from lifecourse._core.validation import validate_choice, validate_count, validate_number
from lifecourse.costs._matrix import Costs, build_costs
from lifecourse.costs._traceback import (
    DELETE,
    INSERT,
    PAIR,
    OperationArray,
    allocate_traceback_workspace,
    trace_alignment,
)
from lifecourse.data.sequences import Sequences, validate_sequences

_INITIAL_MATCH_SCORE = 10
_END_GAP_FACTOR = 0.5
_CONVERGENCE_TOLERANCE = 0.01  # on the Frobenius norm of the change in costs


class _TrainingPairs(NamedTuple):
    """Pairs of distinct sequences, each weighted by the pairs of people that it represents."""

    first_indices: IndexArray
    second_indices: IndexArray
    weights: FloatArray


@public
def trained(
    seqs: Sequences,
    *,
    min_identity: float = 0,
    order: Literal["content", "rows"] = "content",
    max_pairs: int = 50_000,
    max_iterations: int = 30,
    seed: int = 0,
    threads: int | None = None,
) -> Costs:
    """Train substitution costs on alignments of the sequences, as the program SALTT does.

    Pairs of sequences are aligned, two states get a low cost if they are often aligned with each
    other, and this repeats until the costs converge. Negative costs, which the method can produce,
    are raised to 0 with a warning. The costs need not satisfy the triangle inequality.

    Parameters
    ----------
    seqs
        The sequences to align.
    min_identity
        Ignore pairs in which less than this proportion of the shorter sequence matches exactly.
    order
        The method is not symmetric in the two sequences of a pair. "content" orders them by their
        states; "rows" orders them by row, which reproduces SALTT's result.
    max_pairs, seed
        If there are more than `max_pairs` pairs, one random sample of them, drawn with `seed`, is
        used in all iterations.
    max_iterations
        The number of iterations after which training stops with a warning.
    threads
        The number of threads. The result does not depend on it.

    Returns
    -------
    Costs
        The substitution costs, and their mean as the indel cost.

    References
    ----------
    Gauthier, Widmer, Bucher and Notredame (2009), Sociological Methods and Research.
    """
    validate_sequences(seqs)
    validate_choice("order", order, ("content", "rows"))
    min_percent_identity = 100 * validate_number("min_identity", min_identity, maximum=1)
    state_count = len(seqs.alphabet) + seqs.has_missing
    if len(seqs) < 2 or state_count < 2:
        raise InputError("Training costs needs at least two sequences and two states.")
    max_pairs = validate_count("max_pairs", max_pairs)
    seed = validate_count("seed", seed, minimum=0)
    max_iterations = validate_count("max_iterations", max_iterations)
    pairs = _sample_pairs(seqs, order, max_pairs, seed)
    distinct = seqs.distinct
    max_length = distinct.codes.shape[1]

    def count_block(costs: FloatArray, indel: float, block: slice) -> FloatArray:
        counts = np.zeros((state_count, state_count))
        _count_aligned_states(
            distinct.codes,
            distinct.lengths,
            _TrainingPairs._make(column[block] for column in pairs),
            costs,
            np.full(state_count, indel),
            min_percent_identity,
            *allocate_traceback_workspace(max_length, max_length),
            counts,
        )
        return counts

    pair_count = len(pairs.weights)
    blocks = split_range(pair_count, max(5e6 / max_length**2, pair_count * state_count**2 / 1e7))
    costs = -_INITIAL_MATCH_SCORE * np.eye(state_count)
    indel = 0.0
    for iteration in range(1, max_iterations + 1):
        block_counts = run_blocks(
            partial(count_block, costs, indel),
            blocks,
            description=f"Training costs, cycle {iteration}",
        )
        counts = np.sum(block_counts, axis=0) + 1
        log_ratios = np.log(np.diag(counts)[:, None] / counts)
        previous_costs = costs
        costs = _truncate_to_thousandths((log_ratios + log_ratios.T) / 2)
        indel = float(_truncate_to_thousandths(costs.sum() / (state_count * (state_count - 1))))
        if np.linalg.norm(costs - previous_costs) <= _CONVERGENCE_TOLERANCE:
            break
    else:
        limit = Argument("max_iterations", max_iterations)
        warn(t"The costs had not converged after {limit}. Raise it.")
    if costs.min() < 0:
        codes = list(np.unravel_index(costs.argmin(), costs.shape))
        first_state, second_state = seqs.alphabet.to_index(missing=True)[codes]
        warn(
            f"Training gave {format_value(first_state)} and {format_value(second_state)} the "
            f"negative cost {costs.min():g}; negative costs were raised to 0. Consider merging "
            "such states."
        )
    indels = np.full(state_count, max(indel, 0.001))
    return build_costs(seqs, np.maximum(costs, 0), f"trained over {iteration} cycles", indel=indels)


def _truncate_to_thousandths(values: Any) -> Any:
    """Truncate towards zero as SALTT does, after removing floating-point error."""
    return np.trunc(np.round(values * 1000, 6)) / 1000


def _sample_pairs(seqs: Sequences, order: str, max_pairs: int, seed: int) -> _TrainingPairs:
    """Return all pairs or a sample of `max_pairs`, followed by each sequence paired with itself."""
    design = seqs.people.design
    distinct = seqs.distinct
    weight_scale = design.get_weight_scale()
    if order == "rows":
        unique_indices = distinct.inverse_indices
        weights = design.scale_weights()
        within_weights = design.sum_pair_weights(np.arange(len(seqs)), len(seqs))
    else:
        unique_indices = np.arange(len(distinct))
        weights = distinct.weights / weight_scale
        within_weights = design.sum_pair_weights(distinct.inverse_indices, len(distinct))
    pair_count = len(unique_indices) * (len(unique_indices) - 1) // 2
    if pair_count <= max_pairs:
        pair_indices = np.arange(pair_count)
    else:
        pair_indices = np.random.default_rng(seed).choice(pair_count, max_pairs, replace=False)
    # Invert the index into the lower triangle, second * (second - 1) / 2 + first.
    second = ((1 + np.sqrt(1 + 8 * pair_indices)) // 2).astype(np.intp)
    first = pair_indices - second * (second - 1) // 2
    between_weights = weights[first] * weights[second] * (pair_count / max(1, len(pair_indices)))
    return _TrainingPairs(
        np.append(unique_indices[first], unique_indices),
        np.append(unique_indices[second], unique_indices),
        np.append(between_weights, within_weights / weight_scale**2),
    )


@kernel
def _count_aligned_states(
    codes: AnyArray,
    lengths: IndexArray,
    pairs: _TrainingPairs,
    costs: FloatArray,
    indels: FloatArray,
    min_percent_identity: float,
    row_costs: FloatArray,
    operations: OperationArray,
    path: OperationArray,
    counts: FloatArray,
) -> None:
    """Add each aligned pair of states to `counts`, weighted by its alignment's percent identity."""
    for pair in range(len(pairs.weights)):
        first, second = pairs.first_indices[pair], pairs.second_indices[pair]
        weight = pairs.weights[pair]
        x, y = codes[first, : lengths[first]], codes[second, : lengths[second]]
        if first == second:
            for state in x:
                counts[state, state] += 100 * weight
        elif len(x) and len(y):
            step_count = trace_alignment(
                x, y, costs, indels, _END_GAP_FACTOR, row_costs, operations, path
            )
            match_count = 0
            i, j = len(x), len(y)
            for operation in path[:step_count]:
                i, j = i - (operation != INSERT), j - (operation != DELETE)
                match_count += operation == PAIR and x[i] == y[j]
            percent_identity = 100 * match_count // min(len(x), len(y))
            if percent_identity < min_percent_identity - 1e-9:
                continue
            i, j = len(x), len(y)
            for operation in path[:step_count]:
                i, j = i - (operation != INSERT), j - (operation != DELETE)
                if operation == PAIR:
                    counts[x[i], y[j]] += percent_identity * weight
