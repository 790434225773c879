"""Stationary distributions and expected spell lengths."""

from typing import Any

import numpy as np
from scipy import sparse

from lifecourse._core.errors import InputError, LimitError
from lifecourse._core.messages import Argument
from lifecourse._core.numeric import to_proportions
from lifecourse._core.runtime.parallel import run_interruptibly
from lifecourse._core.typing import AnyArray, FloatArray
from lifecourse.markov._chain.contexts import ContextArray, advance_contexts, encode_contexts
from lifecourse.markov._chain.process import ChainProcess

MAX_REACHABLE_CONTEXTS = 10_000

# Smaller probabilities count as 0. EM only approaches 0, and its remainders would make the balance
# equations singular.
_ZERO_THRESHOLD = 1e-9


def solve_limiting_distribution(transitions: Any, initial: FloatArray) -> FloatArray:
    """Return the long-run proportion of time in each state of a first-order chain.

    Each closed class has its own stationary distribution, which is weighted by the probability of
    entering the class from `initial`.
    """
    from scipy.sparse.csgraph import connected_components
    from scipy.sparse.linalg import spsolve

    # Omitting the diagonal avoids computing a tiny exit probability as 1 - p.
    flows = sparse.csr_array(transitions) - sparse.diags_array(transitions.diagonal())
    flows.data[flows.data < _ZERO_THRESHOLD] = 0
    flows.eliminate_zeros()
    balance = sparse.csr_array(sparse.diags_array(flows.sum(axis=1)) - flows)
    classes = connected_components(flows, connection="strong")[1]
    sources, targets = flows.nonzero()
    is_transient = np.isin(classes, classes[sources[classes[sources] != classes[targets]]])

    def solve_visit_counts(states: AnyArray, arrivals: FloatArray) -> FloatArray:
        return spsolve(balance[states][:, states].T, arrivals) if len(arrivals) else arrivals

    transient_visits = solve_visit_counts(is_transient, initial[is_transient])
    entry_probabilities = initial + transient_visits @ flows[is_transient]
    distribution = np.zeros(len(initial))
    for closed_class in np.unique(classes[~is_transient]):
        members = np.flatnonzero(classes == closed_class)
        # The expected visits to the other members between two visits to the first.
        visits = solve_visit_counts(members[1:], flows[members[:1]][:, members[1:]].toarray()[0])
        class_probability = entry_probabilities[members].sum()
        distribution[members] = class_probability * to_proportions(np.append(1, visits))
    return distribution


def compute_stationary_distribution(process: ChainProcess) -> FloatArray:
    """Return each state's long-run proportion, from the first-order chain on reachable contexts."""
    _validate_time_homogeneous(process)
    contexts = _find_reachable_contexts(process)
    probabilities = process.get_probabilities(contexts)
    rows, states = probabilities.nonzero()
    successors = advance_contexts(contexts[rows], states)
    targets = np.searchsorted(encode_contexts(contexts), encode_contexts(successors))
    transitions = sparse.csr_array(
        (probabilities[rows, states], (rows, targets)), (len(contexts), len(contexts))
    )
    initial = np.append(np.zeros(len(contexts) - 1), 1)  # the start context sorts last
    context_distribution = run_interruptibly(
        lambda: solve_limiting_distribution(transitions, initial), description="Solving"
    )
    return context_distribution @ probabilities


def compute_spell_lengths(process: ChainProcess) -> FloatArray:
    """Return the expected length of a spell in each state.

    Above order 1 it depends on the preceding states, so it is averaged over the observed entries
    into the state. Once a spell fills the context, its remaining length is geometric.
    """
    _validate_time_homogeneous(process)
    all_states = np.arange(process.state_count)
    entry_weights = process.probabilities * process.context_weights[:, None]
    if process.order:
        entry_weights = entry_weights * (process.contexts[:, 1:2] != all_states)
    rows, states = entry_weights.nonzero()
    unentered_states = all_states[~entry_weights.any(axis=0)]
    start_contexts = process.build_start_contexts(len(unentered_states))
    contexts = np.vstack([process.contexts[rows], start_contexts])
    weights = np.append(entry_weights[rows, states], np.ones(len(unentered_states)))
    states = np.append(states, unentered_states)

    lengths = np.zeros(len(contexts))
    survival = np.ones(len(contexts))
    for _ in range(process.order - 1):
        contexts = advance_contexts(contexts, states)
        lengths += survival
        survival = survival * process.get_probabilities(contexts)[np.arange(len(contexts)), states]
    constant_contexts = np.zeros((process.state_count, process.order + 1), np.int32)
    constant_contexts[:, 1:] = all_states[:, None]
    remainders = compute_geometric_lengths(process.get_probabilities(constant_contexts))[states]
    lengths += survival * np.where(survival > 0, remainders, 0)
    return np.bincount(states, weights * lengths) / np.bincount(states, weights)


def compute_geometric_lengths(transitions: FloatArray) -> FloatArray:
    """Return 1 / (1 − p) for each self-transition probability p; inf for an absorbing state."""
    is_exit = (transitions >= _ZERO_THRESHOLD) & ~np.eye(len(transitions), dtype=bool)
    with np.errstate(divide="ignore"):
        return 1 / np.sum(transitions, axis=1, where=is_exit)


def _find_reachable_contexts(process: ChainProcess) -> ContextArray:
    """Return the sorted contexts that a breadth-first search from the start context visits."""
    contexts = frontier = process.build_start_contexts()
    while len(frontier):
        rows, states = process.get_probabilities(frontier).nonzero()
        successors = np.unique(advance_contexts(frontier[rows], states), axis=0)
        frontier = successors[~np.isin(encode_contexts(successors), encode_contexts(contexts))]
        contexts = np.vstack([contexts, frontier])
        if len(contexts) > MAX_REACHABLE_CONTEXTS:
            raise LimitError(
                f"The model has more than {MAX_REACHABLE_CONTEXTS:,} reachable histories, which is "
                "the limit for a stationary distribution.",
                hint=t"Lower {Argument('order')}, or simulate long sequences.",
            )
    return np.unique(contexts, axis=0)


def _validate_time_homogeneous(process: ChainProcess) -> None:
    if process.times is not None:
        raise InputError(
            "A chain whose probabilities differ by position has no long-run distribution.",
            hint=t"Fit it without {Argument('by_position', True)}.",
        )
